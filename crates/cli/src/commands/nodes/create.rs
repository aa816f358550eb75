//! `create`

use std::path::PathBuf;

use znode_client::Data;
use znode_client::{CreateOptions, OpResult};

use crate::commands::common::writes::{data_of, explain_refusal, print_result};
use crate::commands::{Command, Effect};
use crate::context::Context;
use crate::error::{Error, Exit, Result};
use crate::values::{AclList, Time};

/// Create a node
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Create {
    /// Have the server append a ten-digit counter to the name
    #[arg(short, long)]
    sequential: bool,
    /// Make it go when this session ends
    #[arg(short, long, conflicts_with = "ttl")]
    ephemeral: bool,
    /// Make it go some time after its last child has
    #[arg(short, long, conflicts_with_all = ["sequential", "ephemeral", "ttl"])]
    container: bool,
    /// Make it go once it is childless and has not changed for this long
    #[arg(short, long, value_name = "MS", value_parser = parse_ttl)]
    ttl: Option<Time>,
    /// Create missing parents too: empty, and as protected as the node
    #[arg(short, long)]
    pub(super) parents: bool,
    /// Take DATA as base64
    #[arg(short, long, requires = "data", conflicts_with = "file")]
    base64: bool,
    /// Take the data from a file, or from stdin for -. The word after PATH is then the ACL
    #[arg(long, value_name = "FILE", conflicts_with = "acl")]
    file: Option<PathBuf>,
    /// The node
    #[arg(value_name = "PATH")]
    path: String,
    /// Its data [default: null]
    data: Option<String>,
    /// Its ACL, as scheme:id:perms,... [default: that of --default-acl, or world:anyone:cdrwa]
    acl: Option<String>,
}

fn parse_ttl(text: &str) -> Result<Time> {
    let ttl = Time::millis(text)?;
    if ttl.0.as_millis() >= 1 << 40 {
        return Err(Error::usage("a time to live must be under 34 years"));
    }
    Ok(ttl)
}

impl Create {
    /// The path, the data and the kind of node.
    pub(super) async fn parts(&self, ctx: &Context) -> Result<(String, Data, CreateOptions)> {
        let path = if self.sequential { ctx.path_prefix(&self.path)? } else { ctx.path(&self.path)? };
        let mut options = match self.ttl {
            Some(Time(ttl)) => CreateOptions::ttl(ttl),
            None if self.container => CreateOptions::container(),
            None if self.ephemeral => CreateOptions::ephemeral(),
            None => CreateOptions::persistent(),
        };
        if self.sequential {
            options = options.sequential();
        }
        if let Some(acl) = if self.file.is_some() { &self.data } else { &self.acl } {
            options = options.acl(acl.parse::<AclList>()?.0);
        }
        let data = data_of(ctx, self.file.as_deref(), self.data.as_deref(), self.base64).await?;
        Ok((path, data, options))
    }
}

impl Command for Create {
    const EXAMPLES: &[(&str, &str)] = &[
        (r#"create /app/config {"retries":3}"#, "A node with data"),
        ("create -p /app/db/primary 'db1 5432'", "With any missing parents"),
        ("create -s -e /app/workers/w-", "Numbered, and gone with this session"),
        ("create --file key.der /app/key auth::cdrwa", "From a file, for the present login alone"),
    ];

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    async fn run(self, ctx: &Context) -> Result<Exit> {
        let (path, data, options) = self.parts(ctx).await?;
        let client = ctx.client().await?;
        let created = if self.parents {
            client.create_with_parents(&path, data, &options).await
        } else {
            client.create_with(&path, data, &options).await
        };
        let acl = Some(options.acl_entries()).filter(|acl| !acl.is_empty()).or(client.default_acl(&path));
        let created = created.map_err(|error| explain_refusal(error, acl.unwrap_or_default()))?;
        print_result(&ctx.out, &path, &OpResult::Created(created), false).await?;
        Ok(Exit::OK)
    }
}
