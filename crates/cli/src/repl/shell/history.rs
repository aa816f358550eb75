//! The history that is kept between runs.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use reedline::{
    FileBackedHistory, History, HistoryItem, HistoryItemId, HistorySessionId, Result, SearchQuery,
};

use crate::secrets;
use crate::ui::Output;

const CAPACITY: usize = 5000;

/// The saved history, or with a warning one that lasts only for this run.
pub(super) fn open(out: &Output) -> Box<dyn History> {
    let saved = file().and_then(|file| {
        let failed = |error| out.warn(format_args!("The history is not saved: {}: {error}", file.display()));
        open_private(&file).map_err(failed).ok()
    });
    Box::new(WithoutSecrets(saved.unwrap_or_default()))
}

/// `ZK_HISTORY` names the file, and turns it off if it is empty.
fn file() -> Option<PathBuf> {
    match std::env::var_os("ZK_HISTORY") {
        Some(file) => (!file.is_empty()).then(|| file.into()),
        None => Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("zk").join("history")),
    }
}

/// Lines hold node data, so only the owner may read them.
fn open_private(path: &Path) -> io::Result<FileBackedHistory> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut options = OpenOptions::new();
    options.create(true).append(true);
    #[cfg(unix)]
    {
        use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
        let file = options.mode(0o600).open(path)?;
        // Not, for example, /dev/null.
        if file.metadata()?.is_file() {
            file.set_permissions(fs::Permissions::from_mode(0o600))?;
        }
    }
    #[cfg(not(unix))]
    options.open(path)?;
    FileBackedHistory::with_file(CAPACITY, path.to_owned()).map_err(io::Error::other)
}

/// A history that leaves out every entry with a secret. What remained of pasted lines would do something else.
struct WithoutSecrets(FileBackedHistory);

impl History for WithoutSecrets {
    fn save(&mut self, mut item: HistoryItem) -> Result<HistoryItem> {
        if item.command_line.lines().any(|line| secrets::start(line).is_some()) {
            item.command_line.clear();
        }
        self.0.save(item)
    }

    fn load(&self, id: HistoryItemId) -> Result<HistoryItem> {
        self.0.load(id)
    }

    fn count(&self, query: SearchQuery) -> Result<i64> {
        self.0.count(query)
    }

    fn search(&self, query: SearchQuery) -> Result<Vec<HistoryItem>> {
        self.0.search(query)
    }

    fn update(&mut self, id: HistoryItemId, updater: &dyn Fn(HistoryItem) -> HistoryItem) -> Result<()> {
        self.0.update(id, updater)
    }

    fn clear(&mut self) -> Result<()> {
        self.0.clear()
    }

    fn delete(&mut self, id: HistoryItemId) -> Result<()> {
        self.0.delete(id)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.0.sync()
    }

    fn session(&self) -> Option<HistorySessionId> {
        self.0.session()
    }
}
