//! The queue from the handles to the session's task.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use bytes::{Bytes, BytesMut};
use znode_proto::jute::Encode;

use crate::lock;
use crate::session::{Call, Command};

/// A request up to this size is encoded into a shared buffer and never waits for room: it is no larger
/// than the task that waits for its reply.
pub(crate) const SMALL_REQUEST: usize = 2048;

const ARENA_SIZE: usize = 32 * 1024;

pub(crate) struct Inbox {
    queue: Mutex<Queue>,
    /// Bytes still free for large requests.
    room: Arc<AtomicUsize>,
}

#[derive(Default)]
struct Queue {
    commands: Vec<Command>,
    arena: BytesMut,
    waker: Option<Waker>,
    closed: bool,
}

impl Inbox {
    pub fn new(room: usize) -> Self {
        Inbox { queue: Mutex::default(), room: Arc::new(AtomicUsize::new(room)) }
    }

    /// Queues a command. If the session is over, drops it and returns false.
    pub fn send(&self, command: Command) -> bool {
        push(lock(&self.queue), command)
    }

    /// Encodes a body of `len` bytes, at most [`SMALL_REQUEST`], and queues its call.
    #[inline]
    pub fn send_small(&self, body: &impl Encode, len: usize, call: impl FnOnce(Bytes) -> Call) -> bool {
        let mut queue = lock(&self.queue);
        if queue.arena.capacity() < len {
            queue.arena.reserve(ARENA_SIZE);
        }
        body.encode(&mut queue.arena);
        let body = queue.arena.split().freeze();
        push(queue, Command::Call(call(body)))
    }

    /// Encodes a large body if the queue has room for it. The room is free again when the bytes are.
    pub fn encode_in_room(&self, body: &impl Encode, len: usize) -> Option<Bytes> {
        self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(len)).ok()?;
        Some(Bytes::from_owner(ReservedBytes { bytes: encode(body, len), len, room: self.room.clone() }))
    }

    /// Swaps the queued commands into the empty `batch`. The next command wakes `waker`.
    pub fn take(&self, batch: &mut Vec<Command>, waker: &Waker) {
        let mut queue = lock(&self.queue);
        std::mem::swap(&mut queue.commands, batch);
        if !queue.waker.as_ref().is_some_and(|own| own.will_wake(waker)) {
            queue.waker = Some(waker.clone());
        }
    }

    /// Refuses all further commands, and returns those that are left.
    pub fn close(&self) -> Vec<Command> {
        std::mem::replace(&mut *lock(&self.queue), Queue { closed: true, ..Queue::default() }).commands
    }
}

#[inline]
fn push(mut queue: MutexGuard<'_, Queue>, command: Command) -> bool {
    if queue.closed {
        return false;
    }
    queue.commands.push(command);
    let waker = queue.waker.take();
    drop(queue);
    if let Some(waker) = waker {
        waker.wake();
    }
    true
}

pub(crate) fn encode(body: &impl Encode, len: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(len);
    body.encode(&mut bytes);
    bytes
}

/// A large request's bytes, which give their room back when they are dropped.
struct ReservedBytes {
    bytes: Vec<u8>,
    len: usize,
    room: Arc<AtomicUsize>,
}

impl AsRef<[u8]> for ReservedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for ReservedBytes {
    fn drop(&mut self) {
        self.room.fetch_add(self.len, Ordering::Relaxed);
    }
}
