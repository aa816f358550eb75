//! The history, change by change.

use std::collections::BTreeSet;
use std::fmt;

use super::Folder;
use super::base::Base;
use super::transactions::Transactions;
use crate::moment::follows;
use crate::tree::Ephemerals;
use crate::{Error, Mode, Moment, Node, Operation, Result, Transaction};

/// What [`Changes`] has to tell.
#[derive(Debug)]
pub enum Event<'a> {
    /// An operation of a transaction.
    Change(Change<'a>),
    /// Transactions are missing here, or a snapshot cannot be read. The rest goes on.
    Trouble(Error),
}

/// One operation, with what a log does not say of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Change<'a> {
    /// Its transaction.
    pub transaction: &'a Transaction<'a>,
    /// Its place in that.
    pub index: usize,
    /// The operation.
    pub operation: &'a Operation<'a>,
    /// Its node as it was before, if values were asked for and the files can tell.
    pub before: Option<Node<'a>>,
    /// For the end of a session, the nodes that went with it, and each as it was like `before`. Before 3.6, those
    /// that are older than both the logs and the snapshots are not known.
    pub taken: Vec<(String, Option<Node<'a>>)>,
}

/// Reads the logs in order: see [`Folder::changes`].
pub struct Changes {
    transactions: Transactions,
    since: Moment,
    has_ended: bool,
    tracker: Tracker,
}

/// What is known of the tree after the last transaction.
struct Tracker {
    folder: Folder,
    wants_values: bool,
    last: Option<i64>,
    /// Whether it rests on a snapshot, with no hole since.
    is_seeded: bool,
    base: Option<Base>,
    ephemerals: Ephemerals,
}

impl Folder {
    /// The operations from `since` on, or with `None` all. Memory is constant, but for the ephemeral nodes of the
    /// moment. With `values` it holds the whole tree, to tell what each node was before.
    ///
    /// ```no_run
    /// use znode_storage::{Event, Folder};
    ///
    /// let mut changes = Folder::open(["/var/lib/zookeeper"])?.changes(Some("2h".parse()?), false);
    /// while changes.read(|event| match event {
    ///     Event::Change(change) => println!("{:#x} {:?}", change.transaction.session, change.operation),
    ///     Event::Trouble(trouble) => eprintln!("{trouble}"),
    /// }) {}
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn changes(&self, since: Option<Moment>, values: bool) -> Changes {
        let since = since.unwrap_or(Moment::Zxid(0));
        let unwanted = match since {
            Moment::Zxid(zxid) => zxid.saturating_sub(1),
            Moment::Time(time) => self.last_log_before(time.saturating_sub(1)),
            Moment::Latest => self.logs.last().map_or(0, |log| log.first - 1),
        };
        // The newest snapshot before may have been fuzzy until later, so it starts from the one before that.
        let starts =
            self.snapshots.iter().rev().filter_map(|file| file.start).filter(|start| *start <= unwanted);
        let after = starts.take(1 + usize::from(values)).last().unwrap_or(0);
        let tracker = Tracker {
            folder: self.clone(),
            wants_values: values,
            last: None,
            is_seeded: false,
            base: None,
            ephemerals: Ephemerals::default(),
        };
        Changes { transactions: self.transactions(after), since, has_ended: false, tracker }
    }
}

impl Changes {
    /// Reads a transaction, and gives its events to `visit`. Returns false at the end of the logs.
    pub fn read(&mut self, mut visit: impl FnMut(Event<'_>)) -> bool {
        let transaction = match self.transactions.read() {
            Ok(Some(transaction)) => transaction,
            Ok(None) => {
                let last = self.transactions.newest.filter(|_| !std::mem::replace(&mut self.has_ended, true));
                let hole = last.and_then(|last| self.tracker.folder.hole_after_logs(last.zxid));
                hole.into_iter().for_each(|hole| visit(Event::Trouble(hole)));
                if self.since == Moment::Latest {
                    self.since = Moment::Zxid(0);
                }
                return false;
            }
            Err(error) => {
                visit(Event::Trouble(error));
                return true;
            }
        };
        let is_wanted = match self.since {
            Moment::Zxid(zxid) => transaction.zxid >= zxid,
            Moment::Time(time) => transaction.time >= time,
            Moment::Latest => false,
        };
        let mut visit = |event: Event<'_>| {
            if is_wanted {
                visit(event);
            }
        };
        self.tracker.reach(&transaction, &mut visit);
        for (index, operation) in transaction.operations.iter().enumerate() {
            visit(Event::Change(self.tracker.describe(&transaction, index, operation)));
            self.tracker.apply(&transaction, operation);
        }
        true
    }

    /// After the end, looks for the logs that a running server has begun since. [`read`](Self::read) then goes on.
    /// From [`Moment::Latest`], it gives only what was written after it first reached the end.
    pub fn refresh(&mut self) -> Result<()> {
        self.transactions.look_for_logs()
    }
}

impl Tracker {
    /// Notes that `next` comes now, and starts from a snapshot if one began right before it.
    fn reach(&mut self, next: &Transaction<'_>, visit: &mut impl FnMut(Event<'_>)) {
        let last = self.last.replace(next.zxid);
        if let Some(after) =
            last.filter(|last| next.zxid != last + 1 && !self.folder.is_next_epoch(*last, next))
        {
            visit(Event::Trouble(Error::Hole { after, before: next.zxid }));
            self.is_seeded = false;
            self.base = None;
            self.ephemerals = Ephemerals::default();
        }
        // A log with digests is new enough to list what a session takes.
        if self.is_seeded || (!self.wants_values && next.digest.is_some()) {
            return;
        }
        let is_right_before = |start: i64| Some(start) >= last && follows(start, next.zxid);
        let Some(file) = self.folder.snapshots.iter().rfind(|file| file.start.is_some_and(is_right_before))
        else {
            if last.is_none() && self.wants_values && follows(0, next.zxid) {
                self.base = self.folder.initial_base();
                self.is_seeded = self.base.is_some();
            }
            return;
        };
        let seeded = if self.wants_values {
            self.folder.base(file).map(|base| self.base = Some(base))
        } else {
            file.read(|snapshot| {
                while let Some(node) = snapshot.read()? {
                    if let Mode::Ephemeral(session) = Mode::of_owner(node.stat.owner) {
                        self.ephemerals.insert(node.path, session);
                    }
                }
                Ok(())
            })
            .map(drop)
        };
        self.is_seeded = seeded.is_ok();
        if let Err(error) = seeded {
            visit(Event::Trouble(error));
        }
    }

    fn describe<'a>(
        &'a self,
        transaction: &'a Transaction<'a>,
        index: usize,
        operation: &'a Operation<'a>,
    ) -> Change<'a> {
        let exact = self.base.as_ref().filter(|base| transaction.zxid > base.end);
        let before = |path: &str| exact.and_then(|base| base.tree.get(path));
        let taken = self.taken_by(transaction, operation).into_iter().map(|path| {
            let node = before(&path);
            (path, node)
        });
        Change {
            transaction,
            index,
            operation,
            before: operation.path().and_then(before),
            taken: taken.collect(),
        }
    }

    fn taken_by(&self, transaction: &Transaction<'_>, operation: &Operation<'_>) -> BTreeSet<String> {
        let Operation::CloseSession(listed) = operation else { return BTreeSet::new() };
        let ephemerals = self.base.as_ref().map_or(&self.ephemerals, |base| base.tree.ephemerals());
        ephemerals.of_closed(transaction.session, listed.as_ref())
    }

    fn apply(&mut self, transaction: &Transaction<'_>, operation: &Operation<'_>) {
        if let Some(base) = &mut self.base {
            return base.tree.apply(transaction, operation);
        }
        match *operation {
            Operation::Create { path, mode: Mode::Ephemeral(session), .. } => {
                self.ephemerals.insert(path, session)
            }
            Operation::Delete { path, .. } => self.ephemerals.remove(path),
            _ => self.taken_by(transaction, operation).iter().for_each(|path| self.ephemerals.remove(path)),
        }
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes").field("since", &self.since).finish_non_exhaustive()
    }
}
