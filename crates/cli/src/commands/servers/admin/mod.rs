//! `admin`

mod render;
mod snapshot;

use std::path::PathBuf;

use serde_json::{Value, json};
use znode_admin_client::secrets::{MASK, is_secret, mask_properties};
use znode_admin_client::{AdminClient, Command as Known};

use crate::cluster::admin;
use crate::cluster::admin::{ReplyLimit, Transport};
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Result};
use crate::ui::table::Table;

/// Run a command on one server's AdminServer
///
/// With no command, list those that the server has. --json prints the server's own reply.
#[derive(clap::Args)]
pub(crate) struct Admin {
    /// The command, or one of its aliases
    #[arg(value_name = "NAME", value_parser = name)]
    name: Option<String>,
    /// Its parameters
    #[arg(value_name = "KEY=VALUE", value_parser = parameter)]
    parameters: Vec<(String, String)>,
    /// The AdminServer [default: the profile's, or port 8080 of the first host]
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// Who to be, for snapshot and restore: digest:USER (the password is asked for, or taken from
    /// ZK_ADMIN_PASSWORD), digest:USER:PASSWORD, ip, x509, or header:VALUE
    #[arg(long, value_name = "IDENTITY")]
    auth: Option<String>,
    /// Where snapshot writes and restore reads; - is stdout or stdin
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Do not ask before a restore, or before a snapshot replaces a file
    #[arg(short, long)]
    yes: bool,
    /// Send this JSON with a POST, for a command that is newer than zk
    #[arg(long, value_name = "JSON", value_parser = |text: &str| text.parse::<Value>(), requires = "name", conflicts_with_all = ["parameters", "file"])]
    body: Option<Value>,
    /// Print the passwords in system_properties and initial_configuration
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    transport: Transport,
    #[command(flatten)]
    limit: ReplyLimit,
}

/// The primary name of a known command, however it is spelt, and any other as it is.
fn name(word: &str) -> Result<String, std::convert::Infallible> {
    let known = Known::find(&word.trim().to_lowercase().replace('-', "_"));
    Ok(known.map_or(word, |known| known.name).to_owned())
}

fn parameter(word: &str) -> Result<(String, String), &'static str> {
    let (key, value) = word.split_once('=').ok_or("expected KEY=VALUE. A file goes after --file.")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// What the arguments ask for.
enum Job<'a> {
    List,
    Call(&'a str),
    Snapshot(Option<&'a std::path::Path>),
    Restore(&'a std::path::Path),
}

impl Command for Admin {
    const EXAMPLES: &[(&str, &str)] = &[
        ("admin", "The commands that the server has"),
        ("admin --url zk2:8080 connections", "The clients of one member"),
        ("admin set_trace_mask traceMask=306", "A command with a parameter"),
        ("admin snapshot --auth digest:root --file backup.snap", "A backup"),
        ("admin restore --auth digest:root --file backup.snap", "The backup, in place of this server's data"),
    ];

    /// Nothing is known of a newer command, so it counts as one that does.
    fn effect(&self) -> Effect {
        let changes = |name: &str| Known::find(name).is_none_or(|known| known.changes_state);
        if self.body.is_some() || self.name.as_deref().is_some_and(changes) {
            Effect::Writes
        } else {
            Effect::Reads
        }
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let job = self.job()?;
        let url = match self.url.clone().or(admin::profile_urls(ctx)?.into_iter().next()) {
            Some(url) => url,
            None => admin::default_url(&admin::servers(ctx)?),
        };
        let mut admin =
            self.transport.admin(ctx, &url).await?.max_reply_size(self.limit.max_reply.as_usize());
        if let Some(identity) = &self.auth {
            admin = admin.auth(admin::auth(ctx, identity).await?);
        } else if matches!(job, Job::Snapshot(_) | Job::Restore(_))
            && let Some(auth) = admin::own_auth(ctx, &url).await?
        {
            admin = admin.auth(auth);
        }
        let admin = admin.build()?;
        match job {
            Job::List => list(ctx, &admin).await?,
            Job::Call(name) => self.call(ctx, &admin, name).await?,
            Job::Snapshot(file) => snapshot::take(ctx, &admin, file, self.yes).await?,
            Job::Restore(file) => snapshot::restore(ctx, &admin, file, self.yes).await?,
        }
        Ok(Exit::OK)
    }
}

impl Admin {
    fn parameters(&self) -> Vec<(&str, &str)> {
        self.parameters.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
    }

    fn job(&self) -> Result<Job<'_>> {
        match (self.name.as_deref(), self.file.as_deref(), self.parameters().as_slice()) {
            (Some("snapshot"), Some(file), [] | [("streaming", "true")]) => Ok(Job::Snapshot(Some(file))),
            (Some("snapshot"), None, [("streaming", "false")]) => Ok(Job::Snapshot(None)),
            (Some("snapshot"), ..) => Err(Error::usage(
                "snapshot takes either --file FILE, or streaming=false to leave it on the server",
            )),
            (Some("restore"), Some(file), []) => Ok(Job::Restore(file)),
            (Some("restore"), ..) => Err(Error::usage("restore takes --file FILE, and no parameters")),
            (_, Some(_), _) => Err(Error::usage("--file is only for snapshot and restore")),
            (Some(name), ..) => Ok(Job::Call(name)),
            (None, ..) => Ok(Job::List),
        }
    }

    async fn call(&self, ctx: &Context, admin: &AdminClient, name: &str) -> Result<()> {
        let mut reply = match (name, &self.body, ctx.out.is_json()) {
            (_, Some(body), _) => admin.post(name, body).await?.into_json(),
            // The typed calls put right the sizes that older servers swap.
            ("dirs", _, false) => json!(admin.dirs().await?),
            ("server_stats", _, false) => json!(admin.server_stats().await?),
            ("stats", _, false) => json!(admin.stats().await?),
            _ => admin.call(name, &self.parameters()).await?.into_json(),
        };
        if !self.show_secrets {
            mask(&mut reply);
        }
        ctx.out.emit(|| &reply, |text| render::reply(text, name, &reply)).await
    }
}

fn mask(reply: &mut Value) {
    let has_properties = reply["command"] == "system_properties";
    for (name, value) in reply.as_object_mut().into_iter().flatten() {
        match value {
            Value::String(file) if name == "initial_configuration" => *file = mask_properties(file),
            _ if has_properties && is_secret(name) => *value = MASK.into(),
            _ => {}
        }
    }
}

async fn list(ctx: &Context, admin: &AdminClient) -> Result<()> {
    let names = admin.commands().await?;
    let mut table = Table::new(&["COMMAND", "ALIASES", "WHAT"]);
    for name in &names {
        let (aliases, summary) =
            Known::find(name).map(|known| (known.aliases, known.summary)).unwrap_or_default();
        table.row([name.clone(), aliases.join(", "), summary.to_owned()]);
    }
    ctx.out.emit(|| json!({ "commands": names }), |text| table.write(text)).await
}
