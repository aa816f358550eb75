//! `health`

use serde_json::{Value, json};
use znode_admin_client::ErrorKind;
use znode_admin_client::ensemble::{self, MemberHealth, Verdict};

use crate::cluster::admin::Members;
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};
use crate::ui::table::{Table, figure, or_unknown, printable};
use crate::ui::{Text, json, style};

/// Ask every member how it is, and give one verdict
///
/// The exit code is 0 for healthy, 1 for degraded and 3 for down. It needs no session, and works on servers
/// that allow only the word srvr.
#[derive(clap::Args)]
pub(crate) struct Health {
    /// How many transactions a member may be behind the leader
    #[arg(long, value_name = "N", default_value_t = 1000)]
    max_lag: u64,
    #[command(flatten)]
    members: Members,
}

impl Command for Health {
    const EXAMPLES: &[(&str, &str)] = &[
        ("health", "A row for each member, and the verdict"),
        ("health --timeout 2000 --no-admin --json", "For a monitor"),
    ];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let health = self.members.ensemble(ctx).await?.max_lag(self.max_lag).health().await;
        let printed = ctx.out.emit(|| to_json(&health), |text| write(text, &health)).await;
        self.members.suggest_tls(ctx, &health)?;
        // The verdict outranks a closed pipe, which would end the command with 0.
        match health.verdict {
            Verdict::Healthy => printed.map(|()| Exit::OK),
            Verdict::Degraded => Ok(Exit::FAILED),
            Verdict::Down => Ok(Exit::NO_CONNECTION),
        }
    }
}

/// A member's role, or in a word or two why it has none.
pub(super) fn state(member: &MemberHealth) -> &str {
    match member.status.as_ref().map_err(|error| error.kind()) {
        Ok(status) => status.role.as_str(),
        Err(ErrorKind::NotServing) => "not serving",
        Err(ErrorKind::Timeout) => "no answer",
        Err(_) => "down",
    }
}

fn write(text: &mut Text<'_>, health: &ensemble::Health) {
    let titles =
        ["SERVER", ">ID", "ROLE", "VERSION", "ZXID", ">LAG", ">AVG MS", ">MAX MS", ">CONNECTIONS", ">NODES"];
    let mut table = Table::new(&titles);
    for member in &health.members {
        let who = [member.address.to_string(), or_unknown(member.id), state(member).to_owned()];
        let figures = member.status.iter().flat_map(|status| {
            [
                status.version.short().to_owned(),
                status.zxid.to_string(),
                or_unknown(member.lag),
                figure(status.avg_latency),
                status.max_latency.to_string(),
                status.connections.to_string(),
                status.node_count.to_string(),
            ]
        });
        table.row(who.into_iter().chain(figures));
    }
    table.write(text);
    let style = match health.verdict {
        Verdict::Healthy => style::HEADING,
        Verdict::Degraded => style::WARNING.bold(),
        Verdict::Down => style::BAD.bold(),
    };
    text.push('\n').styled(style, health.verdict).line("");
    for reason in &health.reasons {
        let note = if reason.verdict() == Verdict::Healthy { "note: " } else { "" };
        text.line(format_args!("  {note}{}", printable(&reason.to_string())));
    }
}

pub(super) fn to_json(health: &ensemble::Health) -> Value {
    let reasons = health.reasons.iter().map(|reason| {
        json!({ "reason": reason.code(), "verdict": reason.verdict().to_string(), "message": reason.to_string() })
    });
    let members = health.members.iter().map(|member| {
        let status = member.status.as_ref().ok();
        json!({
            "server": member.address.to_string(),
            "id": member.id,
            "discovered": member.discovered,
            "error": member.status.as_ref().err().map(|error| error.message()),
            "role": status.map(|status| status.role.as_str()),
            "version": status.map(|status| status.version.short()),
            "zxid": status.map(|status| json::id(status.zxid.0)),
            "lag": member.lag,
            "avg_latency": status.map(|status| status.avg_latency),
            "max_latency": status.map(|status| status.max_latency),
            "connections": status.map(|status| status.connections),
            "outstanding_requests": status.map(|status| status.outstanding_requests),
            "nodes": status.map(|status| status.node_count),
            "route": status.map(|status| status.route.to_string()),
        })
    });
    json!({
        "verdict": health.verdict.to_string(),
        "reasons": reasons.collect::<Value>(),
        "members": members.collect::<Value>(),
    })
}
