//! The transactions of several logs, in order and each once.

use std::fs::File;
use std::path::PathBuf;

use super::{Folder, LogFile, logs_in, open};
use crate::records::TxnHeader;
use crate::{Error, LogReader, Point, Result, Transaction};

pub(super) struct Transactions {
    /// The logs yet to be read. The next is last.
    ahead: Vec<LogFile>,
    current: Option<(LogFile, LogReader<File>)>,
    folders: Vec<PathBuf>,
    /// Those up to this are passed over.
    after: i64,
    /// The newest that has been read, also if it was passed over.
    pub newest: Option<Point>,
    /// The time of `after`, if a log has it.
    pub start_time: Option<i64>,
}

impl Folder {
    /// The transactions after `zxid`.
    pub(super) fn transactions(&self, zxid: i64) -> Transactions {
        let first = self.logs.iter().rposition(|log| log.first <= zxid.saturating_add(1)).unwrap_or(0);
        let ahead = self.logs[first..].iter().rev().cloned().collect();
        Transactions {
            ahead,
            current: None,
            folders: self.folders.clone(),
            after: zxid,
            newest: None,
            start_time: None,
        }
    }
}

impl Transactions {
    /// The next, or `None` at the end. After an error it goes on with the next log.
    pub fn read(&mut self) -> Result<Option<Transaction<'_>>> {
        if self.advance()?.is_none() {
            return Ok(None);
        }
        let Some((file, reader)) = &self.current else { return Ok(None) };
        reader.current().map(Some).map_err(Error::file(&file.path))
    }

    /// Like [`read`](Self::read), with no more than the header.
    pub fn advance(&mut self) -> Result<Option<TxnHeader>> {
        while let Some(header) = self.next_entry()? {
            let earlier = self.newest.filter(|newest| header.zxid <= newest.zxid);
            // A follower can log a proposal twice. A new transaction with an old zxid is another history.
            if earlier.is_none_or(|newest| Some(header.time) > newest.time) {
                self.newest = Some(Point { zxid: header.zxid, time: Some(header.time) });
                if let Some(newest) = earlier {
                    return Err(Error::Rewound { from: newest.zxid, to: header.zxid });
                }
                if header.zxid > self.after {
                    return Ok(Some(header));
                }
            }
            if header.zxid == self.after {
                self.start_time = Some(header.time);
            }
        }
        Ok(None)
    }

    fn next_entry(&mut self) -> Result<Option<TxnHeader>> {
        loop {
            if let Some((file, reader)) = &mut self.current {
                match reader.advance().map_err(Error::file(&file.path)) {
                    Ok(None) => {}
                    Ok(header) => return Ok(header),
                    Err(error) => {
                        self.current = None;
                        return Err(error);
                    }
                }
            }
            // The last log stays open, as it may grow.
            let Some(file) = self.ahead.pop() else { return Ok(None) };
            self.current = None;
            let reader = LogReader::new(open(&file.path)?);
            self.current = Some((file, reader));
        }
    }

    /// Looks for the logs that a running server has begun since.
    pub fn look_for_logs(&mut self) -> Result<()> {
        let known = self.ahead.first().or(self.current.as_ref().map(|(file, _)| file)).map(|file| file.first);
        let known = known.max(self.newest.map(|newest| newest.zxid));
        for folder in &self.folders {
            let newer = logs_in(folder)?.into_iter().filter(|file| Some(file.first) > known);
            self.ahead.splice(0..0, newer.rev());
        }
        Ok(())
    }
}
