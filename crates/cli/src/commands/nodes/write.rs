//! `create`, `set` and `delete`

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use znode_client::{ANY_VERSION, CreateOptions, Data, OpResult};

use crate::commands::Command;
use crate::commands::acl_text::{parse_acl, password_in_acl};
use crate::context::Context;
use crate::error::{Error, Result, exit};
use crate::output::{Output, Text, json};
use crate::unblock;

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
    #[arg(short, long, value_name = "MS", value_parser = clap::value_parser!(u64).range(1..1 << 40))]
    ttl: Option<u64>,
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

impl Create {
    /// The path, the data and the kind of node.
    pub(super) async fn parts(&self, ctx: &Context) -> Result<(String, Data, CreateOptions)> {
        let path = if self.sequential { ctx.path_prefix(&self.path)? } else { ctx.path(&self.path)? };
        let mut options = match self.ttl {
            Some(millis) => CreateOptions::ttl(Duration::from_millis(millis)),
            None if self.container => CreateOptions::container(),
            None if self.ephemeral => CreateOptions::ephemeral(),
            None => CreateOptions::persistent(),
        };
        if self.sequential {
            options = options.sequential();
        }
        if let Some(acl) = if self.file.is_some() { &self.data } else { &self.acl } {
            options = options.acl(parse_acl(acl)?);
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

    fn writes(&self) -> bool {
        true
    }

    fn secret_from(args: &[String]) -> Option<usize> {
        password_in_acl(args)
    }

    async fn run(self, ctx: &Context) -> Result<()> {
        let (path, data, options) = self.parts(ctx).await?;
        let client = ctx.client().await?;
        let created = if self.parents {
            client.create_with_parents(&path, data, &options).await?
        } else {
            client.create_with(&path, data, &options).await?
        };
        print_result(&ctx.out, &path, &OpResult::Created(created), false).await
    }
}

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

    fn writes(&self) -> bool {
        true
    }

    async fn run(self, ctx: &Context) -> Result<()> {
        let (path, data, version) = self.parts(ctx).await?;
        let stat = ctx.client().await?.set_if(&path, data, version).await?;
        print_result(&ctx.out, &path, &OpResult::Set(stat), self.stat).await
    }
}

/// Delete a node that has no children
#[derive(clap::Args)]
pub(crate) struct Delete {
    /// The node
    #[arg(value_name = "PATH")]
    path: String,
    #[command(flatten)]
    version: Version,
}

impl Delete {
    /// The path and the version.
    pub(super) fn parts(&self, ctx: &Context) -> Result<(String, i32)> {
        Ok((ctx.path(&self.path)?, self.version.get()))
    }
}

impl Command for Delete {
    const EXAMPLES: &[(&str, &str)] = &[
        ("delete /app/old", "Whatever its version"),
        ("delete -v 3 /app/old", "Only if its data has version 3"),
    ];

    fn writes(&self) -> bool {
        true
    }

    async fn run(self, ctx: &Context) -> Result<()> {
        let (path, version) = self.parts(ctx)?;
        ctx.client().await?.delete_if(&path, version).await?;
        print_result(&ctx.out, &path, &OpResult::Deleted, false).await
    }
}

// The `-v` flag, and the last word that stood for it before ZooKeeper 3.5.
#[derive(clap::Args)]
pub(crate) struct Version {
    /// Fail unless the node has this version
    #[arg(short = 'v', long = "version", value_name = "VERSION", allow_negative_numbers = true)]
    #[arg(value_parser = parse_version)]
    flag: Option<i32>,
    /// The classic way to write -v
    #[arg(value_name = "VERSION", conflicts_with = "flag", allow_negative_numbers = true)]
    #[arg(value_parser = parse_version)]
    word: Option<i32>,
}

impl Version {
    pub fn get(&self) -> i32 {
        self.flag.or(self.word).unwrap_or(ANY_VERSION)
    }
}

fn parse_version(word: &str) -> Result<i32, &'static str> {
    word.parse().map_err(|_| "a version is a whole number. A path or data with spaces needs quotes.")
}

/// Prints what a write to `path` did.
pub(super) async fn print_result(out: &Output, path: &str, result: &OpResult, show_stat: bool) -> Result<()> {
    match result {
        OpResult::Created(path) if out.is_json() => out.done(|| json!({ "path": path })).await,
        // zkCli prints this on stderr, and scripts take it from there.
        OpResult::Created(path) => {
            out.notice(format_args!("Created {path}"));
            Ok(())
        }
        OpResult::Set(stat) => {
            let text = |text: &mut Text<'_>| {
                if show_stat {
                    text.stat(stat);
                }
            };
            out.emit(|| json!({ "path": path, "stat": json::stat(stat) }), text).await
        }
        _ => out.done(|| json!({ "path": path })).await,
    }
}

/// The data from a file if one is named, else from a word if there is one, else null.
async fn data_of(ctx: &Context, file: Option<&Path>, word: Option<&str>, base64: bool) -> Result<Data> {
    match (file, word) {
        (Some(file), _) => read_file(ctx, file).await.map(Data::from),
        (None, Some(word)) if base64 => {
            // `base64` wraps its output at 76 columns.
            let decoded = BASE64_STANDARD.decode(word.split_ascii_whitespace().collect::<String>());
            decoded.map(Data::from).map_err(|why| Error::usage(format_args!("The data is not base64: {why}")))
        }
        (None, word) => Ok(Data::copy_of(word)),
    }
}

/// Reads a file, or stdin for `-`, that has to fit in one request.
pub(crate) async fn read_file(ctx: &Context, file: &Path) -> Result<Vec<u8>> {
    let stdin = (file == Path::new("-")).then(|| ctx.stdin()).transpose()?;
    if stdin.is_some() && ctx.stdin_is_taken.replace(true) {
        return Err(Error::usage("Cannot read data from stdin: it has been read already"));
    }
    let (owned, limit) = (file.to_owned(), ctx.launch.max_request());
    let read = unblock(move || {
        // A named pipe opens only when it has a writer.
        let input: Box<dyn Read> = match stdin {
            Some(stdin) => Box::new(stdin),
            None => Box::new(File::open(owned)?),
        };
        let mut bytes = Vec::new();
        input.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes).map(|_| bytes)
    });
    let bytes = read.await.map_err(|error| Error::io(file.display(), error))?;
    if bytes.len() > limit {
        let why =
            format!("{}: over the limit of {limit} bytes for a request (--max-request)", file.display());
        return Err(Error::new("too_large", exit::FAILED, why));
    }
    Ok(bytes)
}
