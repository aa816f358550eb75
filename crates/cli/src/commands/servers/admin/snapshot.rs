//! `admin snapshot` and `admin restore`

use std::path::Path;

use serde_json::json;
use znode_admin_client::AdminClient;

use crate::context::Context;
use crate::error::{Error, Result};
use crate::ui::{json, prompt};

fn is_stream(file: &Path) -> bool {
    file == Path::new("-")
}

/// Takes a snapshot, and with no `file` leaves it on the server.
pub(super) async fn take(ctx: &Context, admin: &AdminClient, file: Option<&Path>, yes: bool) -> Result<()> {
    let snapshot = match file {
        None => admin.snapshot_on_server().await?,
        Some(file) if is_stream(file) => {
            if ctx.out.is_terminal() {
                return Err(Error::usage("A snapshot is binary: send it to a file or a pipe"));
            }
            ctx.out.flush().await?;
            let snapshot = admin.snapshot(&mut tokio::io::stdout()).await?;
            ctx.out.notice(format_args!("Wrote {} bytes, up to zxid {}", snapshot.size, snapshot.last_zxid));
            return Ok(());
        }
        Some(file) => {
            if file.is_file() && !yes {
                prompt::confirm(&ctx.out, format_args!("Replace {}?", file.display())).await?;
            }
            admin.snapshot_to_file(file).await?
        }
    };
    let (zxid, size) = (snapshot.last_zxid, snapshot.size);
    let file = file.map(|file| file.display().to_string());
    let json = || json!({ "command": "snapshot", "error": null, "last_zxid": json::id(zxid.0), "snapshot_size": size, "file": file });
    let place = file.as_deref().unwrap_or("the server's disk");
    ctx.out
        .emit(json, |text| text.line(format_args!("Wrote {size} bytes to {place}, up to zxid {zxid}")))
        .await
}

pub(super) async fn restore(ctx: &Context, admin: &AdminClient, file: &Path, yes: bool) -> Result<()> {
    // A file that is missing, or a stdin that is taken, is reported before the question. Opening a named pipe
    // twice would lose its writer.
    if is_stream(file) {
        ctx.check_stdin()?;
    } else {
        file.metadata().map_err(|error| Error::io(file.display(), error))?;
    }
    if !yes {
        let source =
            if is_stream(file) { "the snapshot on stdin".into() } else { file.display().to_string() };
        prompt::confirm(
            &ctx.out,
            format_args!("Replace all data of the server at {} with {source}?", admin.url()),
        )
        .await?;
    }
    let restored = if is_stream(file) {
        admin.restore(tokio::io::stdin()).await?
    } else {
        admin.restore_from_file(file).await?
    };
    let zxid = restored.last_zxid;
    let json = || json!({ "command": "restore", "error": null, "last_zxid": json::id(zxid.0) });
    ctx.out.emit(json, |text| text.line(format_args!("Restored this one server, up to zxid {zxid}"))).await
}
