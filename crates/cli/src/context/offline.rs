//! `--data` and `--at`: a server's files in place of a cluster.

use std::cell::Cell;
use std::path::PathBuf;

use znode_storage::{Folder, Moment};
use znode_transfer::Subtree;
use znode_transfer::source::DataFolder;

use super::Context;
use crate::error::{Error, Result};
use crate::unblock;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "A server's files")]
pub(crate) struct DataFlags {
    /// Read a server's data folder or one snapshot, in place of a cluster. Repeat it for a log folder
    #[arg(long, value_name = "FOLDER")]
    pub data: Vec<PathBuf>,
    /// Go back to a zxid such as 0x100000420, a time ago such as 90m, or a time such as 2027-01-02T10:15
    #[arg(long, value_name = "MOMENT", requires = "data")]
    pub at: Option<Moment>,
}

/// The tree of `--data`, which is restored once for all commands.
pub(crate) struct Offline {
    root: Subtree,
    has_warned: Cell<bool>,
}

impl Offline {
    pub(super) fn new(flags: &DataFlags) -> Option<Offline> {
        let root = Subtree::new(DataFolder::new(&flags.data, flags.at.unwrap_or_default()), "/");
        (!flags.data.is_empty()).then_some(Offline { root, has_warned: Cell::new(false) })
    }

    /// Its root. Nothing is read yet.
    pub fn root(&self) -> &Subtree {
        &self.root
    }

    /// The subtree at `path`. The first call prints what users must know of the tree.
    pub async fn open(&self, ctx: &Context, path: &str) -> Result<Subtree> {
        if !self.has_warned.get() {
            ctx.load(&self.root).await?;
            self.has_warned.set(true);
        }
        Ok(self.root.at(path))
    }
}

impl Context {
    /// Makes a stored tree ready to be read, and prints what users must know of it.
    pub async fn load(&self, tree: &Subtree) -> Result<()> {
        let _progress = self.out.stopwatch("loading");
        tree.source().load().await?.iter().for_each(|notice| self.out.warn(notice));
        Ok(())
    }

    /// The files of `--data` as they are now, for the command `name`.
    pub async fn folder(&self, name: &str) -> Result<Folder> {
        let places = self.launch.files.data.clone();
        if places.is_empty() {
            return Err(Error::usage(format_args!(
                "{name} reads a server's files: name their folder with --data"
            )));
        }
        Ok(unblock(move || Folder::open(places)).await?)
    }
}
