//! `aget`

use futures_util::TryFutureExt;

use crate::commands::common::classic_flags::WatchFlag;
use crate::commands::nodes::get::{node_json, or_null};
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Result};
use crate::ui::Text;

/// Ask for a node's data, return at once, and print the reply when it comes
#[derive(clap::Args)]
pub(crate) struct Aget {
    /// The node
    #[arg(value_name = "PATH")]
    path: String,
    #[command(flatten)]
    watch: WatchFlag,
}

impl Command for Aget {
    const EXAMPLES: &[(&str, &str)] =
        &[("aget /app/config", "The data and the stat, while the next command runs")];

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let path = ctx.path(&self.path)?;
        let (client, out, wants_watch) =
            (ctx.client().await?, ctx.out.in_present_form(), self.watch.is_set());
        let work = async move {
            let (data, stat, watch) = if wants_watch {
                client.get_and_watch(&path).await.map(|(data, stat, watch)| (data, stat, Some(watch)))?
            } else {
                client.get(&path).await.map(|(data, stat)| (data, stat, None))?
            };
            let text = |text: &mut Text<'_>| {
                text.push(format_args!("rc = 0 path = {path} data = "))
                    .bytes(or_null(&data))
                    .line(" stat = ");
                text.stat(&stat);
            };
            out.emit(|| node_json(&path, &data, Some(stat)), text).await?;
            Ok(watch)
        };
        let line = ctx.out.line();
        ctx.watches.later(work.map_err(move |error: Error| error.on_line(line))).await;
        Ok(Exit::OK)
    }
}
