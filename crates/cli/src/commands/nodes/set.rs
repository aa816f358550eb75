//! `set`

use std::path::PathBuf;

use znode_client::Data;
use znode_client::OpResult;

use crate::commands::common::classic_flags::Version;
use crate::commands::common::writes::{data_of, print_result};
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Exit, Result};

/// Replace a node's data
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Set {
    /// Print the node's new stat
    #[arg(short, long)]
    pub(super) stat: bool,
    /// Take DATA as base64
    #[arg(short, long, conflicts_with = "file")]
    base64: bool,
    /// Take the data from a file, or from stdin for -
    #[arg(long, value_name = "FILE", conflicts_with = "data")]
    file: Option<PathBuf>,
    /// The node
    #[arg(value_name = "PATH")]
    path: String,
    /// Its new data
    #[arg(required_unless_present = "file")]
    data: Option<String>,
    #[command(flatten)]
    version: Version,
}

impl Set {
    /// The path, the data and the version.
    pub(super) async fn parts(&self, ctx: &Context) -> Result<(String, Data, i32)> {
        let path = ctx.path(&self.path)?;
        let data = data_of(ctx, self.file.as_deref(), self.data.as_deref(), self.base64).await?;
        Ok((path, data, self.version.get()))
    }
}

impl Command for Set {
    const EXAMPLES: &[(&str, &str)] = &[
        (r#"set /app/config '{"retries": 5}'"#, "Data with spaces goes in quotes"),
        ("set -v 3 /app/mode active", "Only if the data still has version 3"),
        ("set --file app.yaml /app/config", "The exact bytes of a file"),
    ];

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let (path, data, version) = self.parts(ctx).await?;
        let stat = ctx.client().await?.set_if(&path, data, version).await?;
        print_result(&ctx.out, &path, &OpResult::Set(stat), self.stat).await?;
        Ok(Exit::OK)
    }
}
