//! Watches, as users hold them.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use tokio::sync::oneshot;

use crate::error::Fault;
use crate::event::{Change, Event, EventQueue, Notification, user_path};
use crate::session::Command;
use crate::shared::Shared;
use crate::{Error, Result};

/// A watcher's place in the session's registry.
pub(crate) struct WatchHandle {
    pub shared: Arc<Shared>,
    pub server_path: Arc<str>,
    pub chroot_len: usize,
}

impl WatchHandle {
    fn path(&self) -> &str {
        user_path(&self.server_path, self.chroot_len)
    }

    fn error(&self, fault: Fault) -> Error {
        Error::from(fault).with_path(self.path())
    }

    /// Call it after closing the receiving end, which is how the registry finds the watcher.
    fn cancel(&self) {
        self.shared.inbox.send(Command::Unwatch(self.server_path.clone()));
    }
}

/// A one-shot watch: a future of the next change after the read that set it.
///
/// It outlives reconnects, and fails when the session ends. Dropping it removes the watch. It does not
/// keep the client open.
#[must_use = "dropping a watch removes it"]
pub struct Watch {
    receiver: oneshot::Receiver<Result<Change, Fault>>,
    registration: WatchHandle,
    result: Option<Result<Change, Fault>>,
}

impl Watch {
    pub(crate) fn new(receiver: oneshot::Receiver<Result<Change, Fault>>, registration: WatchHandle) -> Self {
        Watch { receiver, registration, result: None }
    }

    /// The watched path.
    pub fn path(&self) -> &str {
        self.registration.path()
    }
}

/// Once ready it stays ready, with the same result.
impl Future for Watch {
    type Output = Result<Event>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<Event>> {
        let Watch { receiver, registration, result } = &mut *self;
        let result = match result {
            Some(result) => result,
            None => {
                let received = ready!(Pin::new(receiver).poll(cx));
                result.insert(received.unwrap_or_else(|_| Err(registration.shared.end())))
            }
        };
        let WatchHandle { server_path, chroot_len, .. } = &*registration;
        Poll::Ready(match result {
            Ok(change) => {
                let mut event = Event::new(*change, server_path.clone());
                event.set_chroot(*chroot_len);
                Ok(event)
            }
            Err(fault) => Err(registration.error(fault.clone())),
        })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if self.result.is_none() {
            self.receiver.close();
            self.registration.cancel();
        }
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("path", &self.path()).finish_non_exhaustive()
    }
}

/// A persistent or recursive watch: every change, with a marker wherever some may be missing.
///
/// As a [`Stream`] it yields one error when the session ends, and then ends. Dropping it removes the
/// watch. It does not keep the client open.
#[must_use = "dropping a watch removes it"]
pub struct WatchStream {
    queue: Arc<EventQueue>,
    registration: WatchHandle,
    ended: bool,
}

impl WatchStream {
    pub(crate) fn new(queue: Arc<EventQueue>, registration: WatchHandle) -> Self {
        WatchStream { queue, registration, ended: false }
    }

    /// The watched path.
    pub fn path(&self) -> &str {
        self.registration.path()
    }

    /// The next notification. After the session has ended, every call fails. Cancelling it loses nothing.
    pub async fn recv(&mut self) -> Result<Notification> {
        std::future::poll_fn(|cx| self.poll_recv(Some(cx))).await
    }

    /// The next notification if one has arrived.
    pub fn try_recv(&mut self) -> Result<Option<Notification>> {
        match self.poll_recv(None) {
            Poll::Ready(result) => result.map(Some),
            Poll::Pending => Ok(None),
        }
    }

    fn poll_recv(&mut self, cx: Option<&mut Context<'_>>) -> Poll<Result<Notification>> {
        let mut item = ready!(self.queue.poll_pop(cx.map(|cx| cx.waker())));
        if let Ok(Notification::Event(event)) = &mut item {
            event.set_chroot(self.registration.chroot_len);
        }
        Poll::Ready(item.map_err(|fault| self.registration.error(fault)))
    }
}

impl Stream for WatchStream {
    type Item = Result<Notification>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.ended {
            return Poll::Ready(None);
        }
        let item = ready!(self.poll_recv(Some(cx)));
        self.ended = item.is_err();
        Poll::Ready(Some(item))
    }
}

impl Drop for WatchStream {
    fn drop(&mut self) {
        self.queue.close();
        self.registration.cancel();
    }
}

impl fmt::Debug for WatchStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WatchStream").field("path", &self.path()).finish_non_exhaustive()
    }
}
