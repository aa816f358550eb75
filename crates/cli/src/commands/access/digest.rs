//! `digest`

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::cluster::{PASSWORD, Password, check_user, invalid, only_line};
use crate::commands::{Command, Effect};
use crate::context::{Context, Mode};
use crate::error::{Error, Exit, Result};
use crate::unblock;

/// Far above any password.
const MAX_INPUT: usize = 64 << 10;

/// Print the id that stands for a user and a password in a digest ACL
///
/// The password comes from --password-file, else from ZK_PASSWORD, else from stdin if that is a pipe, else from
/// the terminal. No server is needed.
#[derive(clap::Args)]
pub(crate) struct Digest {
    /// The file with the password
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// The user's name alone
    user: String,
}

impl Command for Digest {
    const EXAMPLES: &[(&str, &str)] = &[
        ("digest bob", "Ask for the password, and print what follows digest: in an ACL"),
        ("digest --password-file bob.txt bob", "Read the password from a file"),
    ];

    fn effect(&self) -> Effect {
        Effect::Local
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let user = check_user(&self.user)?;
        let file = self.password_file.or_else(|| ctx.launch.security.password_file.clone());
        let password = match file.map(Password::File).or_else(|| Password::from_variable(PASSWORD)) {
            Some(source) => unblock(move || source.read()).await?,
            None if ctx.mode == Mode::OneShot && !io::stdin().is_terminal() => piped(ctx).await?,
            None => {
                let hint = "use --password-file or ZK_PASSWORD";
                let first = Password::ask(&ctx.out, user, hint).await?.read()?;
                let second = Password::ask(&ctx.out, &format!("{user}, again"), hint).await?.read()?;
                if first.expose_secret() != second.expose_secret() {
                    return Err(Error::failed("The two passwords differ"));
                }
                first
            }
        };
        let id = znode_client::digest_id(user, password.expose_secret());
        ctx.out.emit(|| json!({ "scheme": "digest", "id": id }), |text| text.line(&id)).await?;
        Ok(Exit::OK)
    }
}

async fn piped(ctx: &Context) -> Result<SecretString> {
    let input = ctx.take_stdin()?;
    let text = unblock(move || io::read_to_string(input.take(MAX_INPUT as u64 + 1))).await;
    let text = text.map_err(|error| invalid(error).context("stdin"))?;
    let line = if text.len() > MAX_INPUT { Err("the password is over 64 KiB") } else { only_line(&text) };
    Ok(line.map_err(|why| invalid(why).context("stdin"))?.into())
}
