//! `4lw`

use futures_util::future::join_all;
use serde_json::json;
use znode_admin_client::words::WORDS;
use znode_admin_client::{Command as Known, WordClient};

use crate::cluster::admin;
use crate::cluster::admin::{ReplyLimit, Transport};
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Result};
use crate::ui::{Text, style};

/// Send a four-letter word to the first server, and print its answer
///
/// Servers allow only srvr, unless 4lw.commands.whitelist names more.
#[derive(clap::Args)]
pub(crate) struct Word {
    /// conf, cons, crst, dirs, dump, envi, gtmk, hash, isro, mntr, ruok, srst, srvr, stat, stmk, wchc, wchp or wchs
    #[arg(value_name = "WORD", value_parser = |word: &str| Ok::<_, String>(word.trim().to_lowercase()))]
    word: String,
    /// The trace mask, for stmk
    #[arg(value_name = "MASK", allow_negative_numbers = true)]
    mask: Option<i64>,
    /// Ask every server that is listed
    #[arg(short, long)]
    all: bool,
    /// Speak TLS, as --ca and --cert imply
    #[arg(long)]
    secure: bool,
    #[command(flatten)]
    transport: Transport,
    #[command(flatten)]
    limit: ReplyLimit,
}

impl Command for Word {
    const EXAMPLES: &[(&str, &str)] =
        &[("4lw srvr", "The first server's role and counters"), ("4lw --all mntr", "Every server's metrics")];

    /// Nothing is known of a newer word, so it counts as one that does.
    fn effect(&self) -> Effect {
        let known = Known::find(&self.word).filter(|_| WORDS.contains(&self.word.as_str()));
        if known.is_none_or(|known| known.changes_state) { Effect::Writes } else { Effect::Reads }
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        if self.mask.is_some() != (self.word == "stmk") {
            return Err(Error::usage("stmk takes a trace mask, and no other word does"));
        }
        let servers = admin::servers(ctx)?.into_iter().take(if self.all { usize::MAX } else { 1 });
        let mut clients = Vec::new();
        for address in servers {
            let words = self.transport.words(ctx, address, self.secure).await?;
            clients.push(words.max_reply_size(self.limit.max_reply.as_usize()));
        }
        let answers = join_all(clients.iter().map(|client| self.ask(client))).await;
        for (server, answer) in clients.iter().map(WordClient::address).zip(answers) {
            let answer = match answer {
                Ok(answer) => answer,
                Err(error) => {
                    let error = self.transport.explain(ctx, error, self.secure)?;
                    if clients.len() == 1 {
                        return Err(error);
                    }
                    ctx.out.report(error);
                    continue;
                }
            };
            let text = |text: &mut Text<'_>| {
                if self.all {
                    text.styled(style::HEADING, format_args!("== {server}")).line("");
                }
                text.push(&answer).push(if answer.is_empty() || answer.ends_with('\n') { "" } else { "\n" });
            };
            ctx.out
                .emit(|| json!({ "server": server.to_string(), "word": self.word, "reply": answer }), text)
                .await?;
        }
        Ok(Exit::OK)
    }
}

impl Word {
    async fn ask(&self, client: &WordClient) -> znode_admin_client::Result<String> {
        if let Some(mask) = self.mask {
            return Ok(client.stmk(mask).await?.to_string());
        }
        let answer = client.call(&self.word).await?;
        // These two say nothing, or `null`, where the others name the trouble.
        match self.word.as_str() {
            "hash" if answer.is_empty() => client.hash().await.map(|_| answer),
            "isro" => znode_admin_client::words::parse::isro(&answer).map(|_| answer),
            _ => Ok(answer),
        }
    }
}
