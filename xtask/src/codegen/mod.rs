//! Generates the records of the protocol and of a server's files from their jute schemas.

mod emit;
mod schema;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// A schema, and the Rust file that is made from it.
struct Job {
    schema: &'static str,
    output: &'static str,
    /// The `use` lines of that file.
    imports: &'static str,
    /// The records of another schema that it refers to.
    foreign: &'static [&'static str],
}

const JOBS: [Job; 2] = [
    Job {
        schema: "crates/proto/zookeeper.jute",
        output: "crates/proto/src/generated.rs",
        imports: "use std::borrow::Cow;\nuse std::fmt;\n\n\
                  use znode_jute::{BufMut, Bytes, Decode, DecodeError, Encode, Reader, Strings};\n\n\
                  use crate::{AddWatchMode, CreateMode, ErrorCode, OpCode, Perms, WatcherType};",
        foreign: &[],
    },
    Job {
        schema: "crates/storage/storage.jute",
        output: "crates/storage/src/records.rs",
        imports: "use std::borrow::Cow;\n\n\
                  use znode_proto::jute::{BufMut, Decode, DecodeError, Encode, Reader};\n\
                  use znode_proto::{Acl, OpCode};",
        foreign: &["Acl"],
    },
];

/// Writes the generated files or, with `check`, fails if a committed one is stale.
pub fn run(root: &Path, check: bool) -> Result<()> {
    for Job { schema, output, imports, foreign } in JOBS {
        let text = fs::read_to_string(root.join(schema)).with_context(|| format!("reading {schema}"))?;
        let records = schema::parse(&text).with_context(|| format!("in {schema}"))?;
        let name = schema.rsplit('/').next().unwrap_or(schema);
        let header = format!(
            "// This file is generated from {name} by `cargo xtask codegen`. Do not edit it.\n\n{imports}\n"
        );
        let code = format(root, &(header + &emit::records(&records, foreign)?))?;
        if check {
            let current =
                fs::read_to_string(root.join(output)).with_context(|| format!("reading {output}"))?;
            ensure!(current.lines().eq(code.lines()), "{output} is stale: run `cargo xtask codegen`");
        } else {
            fs::write(root.join(output), code).with_context(|| format!("writing {output}"))?;
        }
    }
    Ok(())
}

fn format(root: &Path, code: &str) -> Result<String> {
    let mut rustfmt = Command::new("rustfmt")
        .args(["--edition", "2024"])
        .current_dir(root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("starting rustfmt")?;
    rustfmt.stdin.take().context("rustfmt has no input")?.write_all(code.as_bytes())?;
    let output = rustfmt.wait_with_output()?;
    ensure!(output.status.success(), "rustfmt refused the generated code");
    Ok(String::from_utf8(output.stdout)?)
}
