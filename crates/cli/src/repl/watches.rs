//! Output that comes later: watch events, and the replies to `aget`.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::ready;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use futures_util::stream::{self, AbortHandle, BoxStream, SelectAll};
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tokio::task::JoinSet;
use tokio::task::coop::unconstrained;
use znode_client::{Event, EventType, Gap, Notification, Watch, WatchStream};

use crate::error::{Exit, Result};
use crate::lock;
use crate::signals::Signals;
use crate::ui::{Output, Text, json, style};

/// How many replies may be outstanding before the next command waits.
const MAX_LATE: usize = 64;

/// The kinds of watch.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum WatchKind {
    Child,
    Data,
    Persistent,
    Recursive,
}

type Key = (String, WatchKind);

/// What one watch reports.
struct Item {
    id: u64,
    key: Key,
    /// In the form of the command that set the watch.
    out: Output,
    /// `None` when its session has ended.
    notification: Option<Notification>,
}

#[derive(Default)]
struct Registry {
    streams: SelectAll<BoxStream<'static, Item>>,
    handles: HashMap<Key, Vec<(u64, AbortHandle)>>,
    last_id: u64,
    /// That of the task that prints.
    waker: Option<Waker>,
}

/// The watches that commands have left behind.
pub(crate) struct Watches {
    shared: Arc<Shared>,
    late: RefCell<JoinSet<Exit>>,
    late_code: Cell<Exit>,
}

struct Shared {
    out: Output,
    registry: Mutex<Registry>,
    printing: AtomicBool,
}

impl Watches {
    pub fn new(out: Output) -> Self {
        let shared = Arc::new(Shared { out, registry: Mutex::default(), printing: AtomicBool::new(true) });
        Watches { shared, late: RefCell::default(), late_code: Cell::new(Exit::OK) }
    }

    /// Prints the watch's event when it comes.
    pub fn add(&self, kind: WatchKind, watch: Watch) {
        self.shared.add(kind, watch, self.shared.out.in_present_form());
    }

    /// Prints the stream's events as they come.
    pub fn add_stream(&self, kind: WatchKind, stream: WatchStream) {
        let key = (stream.path().to_owned(), kind);
        self.shared.insert(key, stream.map(Result::ok).boxed(), self.shared.out.in_present_form());
    }

    /// Removes the watches of a kind from a path, and returns whether there were any.
    pub fn remove(&self, path: &str, kind: WatchKind) -> bool {
        let handles = lock(&self.shared.registry).handles.remove(&(path.to_owned(), kind));
        handles.iter().flatten().for_each(|(_, handle)| handle.abort());
        handles.is_some()
    }

    /// Forgets all watches.
    pub fn clear(&self) {
        let mut registry = lock(&self.shared.registry);
        registry.streams.clear();
        registry.handles.clear();
    }

    pub fn is_printing(&self) -> bool {
        self.shared.printing.load(Ordering::Relaxed)
    }

    pub fn set_printing(&self, printing: bool) {
        self.shared.printing.store(printing, Ordering::Relaxed);
    }

    /// Prints the events that have arrived, so that they come before the next command's output.
    pub async fn catch_up(&self) {
        if lock(&self.shared.registry).last_id > 0 {
            let batch = self.shared.take(Waker::noop()).await;
            // That poll took the place of the printing task's.
            lock(&self.shared.registry).wake();
            // A broken output fails the next command.
            let _ = self.shared.print(&batch).await;
        }
    }

    /// Starts work that prints its own result, and may leave a data watch. The program waits for it.
    pub async fn later(&self, work: impl Future<Output = Result<Option<Watch>>> + Send + 'static) {
        while self.late.borrow().len() >= MAX_LATE {
            self.join_one().await;
        }
        let (shared, out) = (self.shared.clone(), self.shared.out.in_present_form());
        let conclude = move |result| match result {
            Ok(Some(watch)) => {
                shared.add(WatchKind::Data, watch, out);
                Exit::OK
            }
            Ok(None) => Exit::OK,
            Err(error) => out.error(&error),
        };
        let mut work = work.map(conclude).boxed();
        // The first poll gives the request its place before those of the next command.
        let code = (&mut work).now_or_never();
        self.late.borrow_mut().spawn(code.map_or(work, |code| ready(code).boxed()));
    }

    async fn join_one(&self) -> bool {
        let joined = std::future::poll_fn(|cx| self.late.borrow_mut().poll_join_next(cx)).await;
        let Some(code) = joined else { return false };
        if self.late_code.get() == Exit::OK {
            self.late_code.set(code.unwrap_or(Exit::FAILED));
        }
        true
    }

    /// Waits for the work that was put off, and returns the exit code of the first that failed.
    pub async fn finish(&self, signals: &Signals) -> Exit {
        tokio::select! {
            biased;
            () = async { while self.join_one().await {} } => {}
            () = signals.wait(|_| true) => return Exit::INTERRUPTED,
        }
        self.late_code.get()
    }

    /// Prints an event that no server sends, such as that of a watch's removal.
    pub async fn announce(&self, kind: &str, path: &str) -> Result<()> {
        self.shared.print_event(&self.shared.out, kind, path, None).await
    }
}

impl Registry {
    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    /// Takes all that has arrived. As in zkCli, a change that several watches see is reported once.
    fn take(&mut self, waker: &Waker) -> Vec<Item> {
        let mut batch = Vec::new();
        let (mut seen_by, mut taken) = (HashMap::new(), HashMap::new());
        let mut cx = std::task::Context::from_waker(waker);
        while let Poll::Ready(Some(item)) = self.streams.poll_next_unpin(&mut cx) {
            let Item { id, key, notification, .. } = &item;
            if (notification.is_none() || matches!(key.1, WatchKind::Child | WatchKind::Data))
                && let Some(handles) = self.handles.get_mut(key)
            {
                handles.retain(|(own, _)| own != id);
                if handles.is_empty() {
                    self.handles.remove(key);
                }
            }
            if let Some(Notification::Event(event)) = notification {
                let change = (event.kind(), event.zxid(), event.path().to_owned());
                let seen: &mut usize = seen_by.entry((*id, change.clone())).or_default();
                let taken = taken.entry(change).or_default();
                *seen += 1;
                if *seen <= *taken {
                    continue;
                }
                *taken += 1;
            }
            batch.extend(notification.is_some().then_some(item));
        }
        // The watches are polled in turn. Where the server dates its events, that restores their order.
        let zxid = |item: &Item| match &item.notification {
            Some(Notification::Event(event)) => event.zxid(),
            _ => None,
        };
        if batch.iter().all(|item| zxid(item).is_some()) {
            batch.sort_by_key(zxid);
        }
        batch
    }
}

impl Shared {
    fn add(self: &Arc<Self>, kind: WatchKind, watch: Watch, out: Output) {
        let key = (watch.path().to_owned(), kind);
        self.insert(key, stream::once(watch).map(|event| event.ok().map(Notification::Event)).boxed(), out);
    }

    fn insert(self: &Arc<Self>, key: Key, reports: BoxStream<'static, Option<Notification>>, out: Output) {
        let mut registry = lock(&self.registry);
        if registry.last_id == 0 {
            tokio::spawn(self.clone().print_forever());
        }
        registry.last_id += 1;
        let (id, own_key) = (registry.last_id, key.clone());
        let item = move |notification| Item { id, key: own_key.clone(), out: out.clone(), notification };
        let (items, handle) = stream::abortable(reports.map(item));
        registry.streams.push(items.boxed());
        registry.handles.entry(key).or_default().push((id, handle));
        registry.wake();
    }

    /// Tokio's budget must not cut a batch short, as that would part a change from its duplicates.
    async fn take(&self, waker: &Waker) -> Vec<Item> {
        unconstrained(async { lock(&self.registry).take(waker) }).await
    }

    async fn print_forever(self: Arc<Self>) {
        loop {
            let next = std::future::poll_fn(|cx| {
                let mut registry = lock(&self.registry);
                registry.waker = Some(cx.waker().clone());
                let batch = registry.take(cx.waker());
                if batch.is_empty() { Poll::Pending } else { Poll::Ready(batch) }
            });
            if self.print(&unconstrained(next).await).await.is_err() {
                return;
            }
        }
    }

    async fn print(&self, batch: &[Item]) -> Result<()> {
        for Item { key: (path, _), out, notification, .. } in batch {
            match notification {
                None => {}
                Some(Notification::Event(event)) => {
                    self.print_event(out, type_name(event), event.path(), event.zxid()).await?;
                }
                Some(Notification::Gap(gap)) => {
                    let why = match gap {
                        Gap::Lagged => "they came faster than they could be printed",
                        Gap::NewSession => "the session expired",
                        _ => "the connection was down",
                    };
                    out.warn(format_args!("The watch on {path} may have missed changes: {why}"));
                }
            }
        }
        Ok(())
    }

    async fn print_event(&self, out: &Output, kind: &str, path: &str, zxid: Option<i64>) -> Result<()> {
        if !self.printing.load(Ordering::Relaxed) {
            return Ok(());
        }
        let json = || json!({ "event": kind, "path": path, "zxid": zxid.map(json::id) });
        let text = |text: &mut Text<'_>| {
            text.push('\n')
                .styled(style::FAINT, "WATCHER::")
                .push("\n\nWatchedEvent state:SyncConnected type:");
            text.styled(style::NAME, kind).line(format_args!(" path:{path} zxid: {}", zxid.unwrap_or(-1)));
        };
        out.emit(json, text).await
    }
}

/// The Java client's name for an event's type.
fn type_name(event: &Event) -> &'static str {
    match event.kind() {
        EventType::Created => "NodeCreated",
        EventType::Deleted => "NodeDeleted",
        EventType::DataChanged => "NodeDataChanged",
        EventType::ChildrenChanged => "NodeChildrenChanged",
    }
}
