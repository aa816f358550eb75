//! `watch`

mod one_shot;

use futures_util::stream::{self, LocalBoxStream};
use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use znode_client::{Client, Data, ErrorKind, EventType, Gap, Notification, Stat, State};
use znode_transfer::Cause;

use crate::cluster::Live;
use crate::commands::{Command, Effect};
use crate::context::{Context, Mode};
use crate::error::{Exit, Result};
use crate::ui::data::preview;
use crate::ui::{Text, json, style};

const READS_IN_FLIGHT: usize = 64;
/// How much of a value a terminal gets.
const PREVIEW_CHARS: usize = 200;

/// Print every change to a node as it happens, with its time and new value
///
/// It goes on through reconnects and session expiry, and prints a gap wherever changes may be missing.
/// A value is read just after its event, so quick changes can all show the latest one.
#[derive(clap::Args)]
pub(crate) struct Watch {
    /// Watch all below it too
    #[arg(short = 'R', short_alias = 'r', long)]
    recursive: bool,
    /// Do not read the values
    #[arg(long)]
    no_data: bool,
    /// Stop after this many changes
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// The node, here or on another cluster. It need not exist
    #[arg(value_name = "PATH")]
    path: String,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Change {
    Created,
    Changed,
    Deleted,
    Children,
    Gap(Gap),
    /// No change, but how the node stands after a gap.
    Current,
}

/// Something that happened.
struct Seen {
    time: Timestamp,
    kind: Change,
    path: String,
    zxid: Option<i64>,
}

impl Seen {
    fn now(kind: Change, path: &str) -> Seen {
        Seen { time: Timestamp::now(), kind, path: path.into(), zxid: None }
    }
}

type Feed = LocalBoxStream<'static, znode_client::Result<Seen>>;
type Reading = Option<znode_client::Result<(Data, Stat)>>;

impl Command for Watch {
    const EXAMPLES: &[(&str, &str)] = &[
        ("watch /app/config", "Its data and its list of children"),
        ("watch -R /services --json", "Every change in a subtree, for a program to read"),
    ];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let live = Live::parse(ctx, &self.path)?;
        let (path, prefix, client) = (&live.path, &live.prefix, live.lasting_client(ctx).await?);
        // The server would withhold the events of a node that may not be read, and say nothing.
        let exists = match client.get(path).await {
            Err(error) if error.kind() == ErrorKind::NoNode => false,
            found => found.map(|_| true)?,
        };
        let feed = self.subscribe(ctx, &client, path).await?;
        ctx.out.notice(format_args!(
            "Watching {prefix}{path}{}",
            if exists { "" } else { ", which does not exist yet" }
        ));

        let feed = feed.map_ok(|seen| {
            let is_gap = matches!(seen.kind, Change::Gap(_));
            let current =
                (is_gap && !self.recursive && !self.no_data).then(|| Seen::now(Change::Current, path));
            stream::iter([seen].into_iter().chain(current)).map(Ok)
        });
        let read = async |seen: Seen| {
            let has_value =
                matches!(seen.kind, Change::Created | Change::Changed | Change::Current) && !self.no_data;
            let reading = if has_value { Some(client.get(&seen.path).await) } else { None };
            Ok::<_, znode_client::Error>((seen, reading))
        };
        let mut lines = std::pin::pin!(feed.try_flatten().map_ok(read).try_buffered(READS_IN_FLIGHT));
        let (mut states, mut left) = (client.states(), self.count.unwrap_or(u64::MAX));
        let limit = if ctx.out.is_terminal() { PREVIEW_CHARS } else { usize::MAX };
        while left > 0 {
            tokio::select! {
                line = lines.try_next() => {
                    let Some((mut seen, reading)) = line? else { break };
                    seen.path.insert_str(0, prefix);
                    ctx.out.emit(|| to_json(&seen, &reading), |text| print(text, &seen, &reading, limit)).await?;
                    left -= u64::from(!matches!(seen.kind, Change::Gap(_) | Change::Current));
                }
                // The shell tells of it by itself.
                Some(status) = states.recv() => if status.state == State::Disconnected && (ctx.mode != Mode::Shell || !live.is_in_use()) {
                    ctx.out.warn("The connection is lost: watching goes on when it is back");
                },
            }
        }
        Ok(Exit::OK)
    }
}

impl Watch {
    async fn subscribe(&self, ctx: &Context, client: &Client, path: &str) -> Result<Feed> {
        let stream =
            if self.recursive { client.watch_recursive(path).await } else { client.watch(path).await };
        let stream = match stream {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                ctx.out
                    .warn("This server has only one-shot watches: changes in quick succession show as one");
                return Ok(one_shot::feed(client, path, self.recursive).await?);
            }
            stream => stream?,
        };
        let path = path.to_owned();
        let seen = stream.map_ok(move |notification| match notification {
            Notification::Gap(gap) => Seen::now(Change::Gap(gap), &path),
            Notification::Event(event) => {
                let kind = match event.kind() {
                    EventType::Created => Change::Created,
                    EventType::Deleted => Change::Deleted,
                    EventType::ChildrenChanged => Change::Children,
                    _ => Change::Changed,
                };
                Seen { zxid: event.zxid(), ..Seen::now(kind, event.path()) }
            }
        });
        Ok(seen.boxed_local())
    }
}

impl Change {
    fn name(self) -> &'static str {
        match self {
            Change::Created => "created",
            Change::Changed => "changed",
            Change::Deleted => "deleted",
            Change::Children => "children",
            Change::Gap(_) => "gap",
            Change::Current => "current",
        }
    }
}

/// Its name in JSON, and in words.
fn reason(gap: Gap) -> (&'static str, &'static str) {
    match gap {
        Gap::Lagged => ("lagged", "the output was read too slowly"),
        Gap::NewSession => ("new_session", "the session expired"),
        _ => ("reconnected", "the connection was lost"),
    }
}

fn to_json(seen: &Seen, reading: &Reading) -> Value {
    let mut object =
        json!({ "time": seen.time.as_millisecond(), "event": seen.kind.name(), "path": seen.path });
    if let Some(zxid) = seen.zxid {
        object["zxid"] = json::id(zxid);
    }
    if let Change::Gap(gap) = seen.kind {
        object["reason"] = json!(reason(gap).0);
    }
    match reading {
        Some(Ok((data, stat))) => {
            object["data"] = json::data(data);
            object["stat"] = json::stat(stat);
        }
        Some(Err(error)) => object["unread"] = json!(Cause::Refused(error.clone()).to_string()),
        None => {}
    }
    object
}

fn print(text: &mut Text<'_>, seen: &Seen, reading: &Reading, limit: usize) {
    let time = seen.time.to_zoned_datetime(TimeZone::system());
    let style = match seen.kind {
        Change::Created => style::ADDED,
        Change::Deleted => style::REMOVED,
        Change::Gap(_) => style::WARNING.bold(),
        _ => style::NAME,
    };
    text.styled(style::FAINT, time.strftime("%Y-%m-%d %H:%M:%S%.3f")).push(' ');
    text.styled(style, format_args!("{:<8}", seen.kind.name())).push(' ').push(&seen.path);
    match (seen.kind, reading) {
        (Change::Gap(gap), _) => text.line(format_args!(" (changes may be missing: {})", reason(gap).1)),
        (_, Some(Ok((data, _)))) => text.line(format_args!(" = {}", preview(data, limit))),
        (_, Some(Err(error))) => text.line(format_args!(" (not read: {})", Cause::Refused(error.clone()))),
        (_, None) => text.line(""),
    }
}
