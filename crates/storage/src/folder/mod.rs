//! A server's files, as one history.

mod base;
mod changes;
mod holes;
mod replay;
mod restore;
mod transactions;
mod verify;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use self::changes::{Change, Changes, Event};
pub use self::restore::Restored;
pub use self::verify::{LogReport, Report, SnapshotReport};
use crate::{Error, LogReader, Point, ReadError, Result, SnapshotReader, log};

/// The snapshots and logs of one server.
#[derive(Clone, Debug)]
pub struct Folder {
    /// Each sorted by zxid.
    snapshots: Vec<SnapshotFile>,
    logs: Vec<LogFile>,
    /// Where new logs may appear.
    folders: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
struct SnapshotFile {
    path: PathBuf,
    /// The last transaction that had been applied when it began. Only its name tells.
    start: Option<i64>,
}

#[derive(Clone, Debug)]
struct LogFile {
    path: PathBuf,
    first: i64,
}

impl Folder {
    /// Finds the files. Each place is a server's data folder or its log folder, the `version-2` in one, or a single
    /// snapshot or log under any name.
    pub fn open(places: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Folder> {
        let mut folder = Folder { snapshots: Vec::new(), logs: Vec::new(), folders: Vec::new() };
        for place in places {
            let place = place.as_ref();
            if place.metadata().map_err(Error::file(place))?.is_dir() {
                folder.add_folder(place)?;
            } else {
                folder.add_file(place)?;
            }
        }
        folder.snapshots.sort_by_key(|file| file.start);
        folder.logs.sort_by_key(|file| file.first);
        let is_lone = folder.snapshots.len() + folder.logs.len() == 1;
        match folder.snapshots.iter().find(|file| file.start.is_none() && !is_lone) {
            Some(unnamed) => Err(Error::Unnamed(unnamed.path.clone())),
            None => Ok(folder),
        }
    }

    /// Whether it has any log. A server with a `dataLogDir` has none beside its snapshots.
    pub fn has_logs(&self) -> bool {
        !self.logs.is_empty()
    }

    /// The oldest transaction in its logs.
    pub fn first_logged(&self) -> Option<Point> {
        let first = self.transactions(0).advance().ok()??;
        Some(Point { zxid: first.zxid, time: Some(first.time) })
    }

    fn add_folder(&mut self, place: &Path) -> Result<()> {
        let folder =
            Some(place.join("version-2")).filter(|inner| inner.is_dir()).unwrap_or_else(|| place.to_owned());
        let real = |path: &Path| path.canonicalize().ok();
        if self.folders.iter().any(|known| real(known) == real(&folder)) {
            return Ok(());
        }
        let (snapshots, logs) = (list(&folder, "snapshot")?, logs_in(&folder)?);
        if snapshots.is_empty() && logs.is_empty() {
            return Err(Error::NoFiles(place.to_owned()));
        }
        if let Some(other) = self.logs.first().filter(|_| !logs.is_empty()) {
            return Err(Error::TwoServers(other.path.parent().unwrap_or(&other.path).to_owned(), folder));
        }
        self.snapshots
            .extend(snapshots.into_iter().map(|(start, path)| SnapshotFile { path, start: Some(start) }));
        self.logs.extend(logs);
        self.folders.push(folder);
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        let mut magic = [0; 4];
        // A pipe can be read only once, and a log must be a file.
        if path.is_file() && open(path)?.read_exact(&mut magic).is_ok() && magic == log::MAGIC {
            let first =
                LogReader::new(open(path)?).advance().map_err(Error::file(path))?.map(|header| header.zxid);
            self.logs
                .push(LogFile { path: path.to_owned(), first: first.or(zxid_in(path, "log")).unwrap_or(0) });
        } else {
            self.snapshots.push(SnapshotFile { path: path.to_owned(), start: zxid_in(path, "snapshot") });
        }
        Ok(())
    }
}

impl SnapshotFile {
    /// Reads it with `read`, and then checks the rest of it.
    fn read<T>(
        &self,
        read: impl FnOnce(&mut SnapshotReader<'_>) -> Result<T, ReadError>,
    ) -> Result<(T, crate::Tail)> {
        let mut reader = SnapshotReader::new(open(&self.path)?).map_err(Error::file(&self.path))?;
        let value = read(&mut reader).map_err(Error::file(&self.path))?;
        Ok((value, reader.finish().map_err(Error::file(&self.path))?))
    }
}

fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(Error::file(path))
}

fn logs_in(folder: &Path) -> Result<Vec<LogFile>> {
    Ok(list(folder, "log")?.into_iter().map(|(first, path)| LogFile { path, first }).collect())
}

fn list(folder: &Path, kind: &str) -> Result<Vec<(i64, PathBuf)>> {
    let mut files = Vec::new();
    for entry in folder.read_dir().map_err(Error::file(folder))? {
        let path = entry.map_err(Error::file(folder))?.path();
        files.extend(zxid_in(&path, kind).map(|zxid| (zxid, path)));
    }
    files.sort();
    Ok(files)
}

/// The number in `KIND.ZXID`, which for a snapshot may have the ending of its compression.
fn zxid_in(path: &Path, kind: &str) -> Option<i64> {
    let rest = path.file_name()?.to_str()?.strip_prefix(kind)?.strip_prefix('.')?;
    let hex = rest
        .strip_suffix(".gz")
        .or(rest.strip_suffix(".snappy"))
        .filter(|_| kind == "snapshot")
        .unwrap_or(rest);
    u64::from_str_radix(hex, 16).ok().map(u64::cast_signed)
}
