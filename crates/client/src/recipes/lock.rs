//! The mutex and the read-write lock.

use std::time::Duration;

use super::deadline::in_time;
use super::wait_queue::{Acquire, Claim, Marker, Ticket, WaitQueue};
use super::{Contender, Guard, LockOptions};
use crate::{Client, Error, ErrorKind, Result, path};

/// A lock that one party holds at a time, in the order of asking. It is Curator's `InterProcessMutex`.
///
/// Each call contends by itself, so it also excludes other tasks of this process, and is not re-entrant.
/// The futures of all locks borrow nothing, so they can be spawned.
/// A contender in a layout that would not wait for ours is an error of the kind
/// [`InvalidData`](ErrorKind::InvalidData): see [`Naming`](super::Naming). Other children are ignored.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// use znode_client::recipes::Mutex;
///
/// let guard = Mutex::new(&client, "/locks/report").lock().await?;
/// guard.set("/report", "written by one party at a time").await?;
/// guard.release().await
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Mutex(WaitQueue);

impl Mutex {
    /// Takes several mutexes, in the order of their paths, so that parties who all do so cannot deadlock. The guards are in
    /// the order of `mutexes`. A path that is there twice is an error.
    pub async fn lock_all(mutexes: &[Mutex]) -> Result<Vec<Guard>> {
        let on_server = |Mutex(queue): &Mutex| path::under_root(queue.client.root(), &queue.path);
        let mut order = Vec::from_iter(mutexes.iter().map(on_server).zip(0..));
        order.sort();
        if let Some(pair) = order.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Error::new(ErrorKind::InvalidArgument, "this mutex would wait for itself")
                .with_path(&pair[0].0));
        }
        loop {
            let mut guards = Vec::new();
            for (_, place) in &order {
                guards.push((*place, mutexes[*place].lock().await?));
            }
            // An earlier one can have gone with its session while a later one was waited for.
            if guards.iter().all(|(_, guard)| guard.state() != super::LockState::Lost) {
                guards.sort_by_key(|(place, _)| *place);
                return Ok(guards.into_iter().map(|(_, guard)| guard).collect());
            }
        }
    }

    /// The lock at `path`, which is made when it is needed.
    pub fn new(client: &Client, path: impl Into<String>) -> Self {
        Mutex(WaitQueue::new(client, path.into(), Claim::Mutex))
    }

    /// Sets the names, data and ACL of its nodes.
    #[must_use]
    pub fn with_options(self, options: LockOptions) -> Self {
        Mutex(WaitQueue { options, ..self.0 })
    }

    /// Waits for the lock.
    pub fn lock(&self) -> impl Future<Output = Result<Guard>> + Send + use<> {
        let queue = self.0.clone();
        async move { queue.acquire().await }
    }

    /// Takes the lock if nobody holds it or waits for it. It waits only for the server.
    pub fn try_lock(&self) -> impl Future<Output = Result<Option<Guard>>> + Send + use<> {
        let queue = self.0.clone();
        async move { queue.try_acquire().await }
    }

    /// Waits for the lock, and for the server, for at most this long. Zero is
    /// [`try_lock`](Self::try_lock), but for giving `None` at once if no server is connected.
    pub fn lock_timeout(
        &self,
        timeout: Duration,
    ) -> impl Future<Output = Result<Option<Guard>>> + Send + use<> {
        let queue = self.0.clone();
        async move { queue.acquire_timeout(timeout).await }
    }

    /// The holder, and then those who wait, in order.
    pub async fn contenders(&self) -> Result<Vec<Contender>> {
        self.0.contenders().await
    }
}

/// A lock for many readers or one writer. It is Curator's `InterProcessReadWriteLock`.
///
/// Readers and writers are served in the order of asking, so neither starves. Otherwise it is like
/// [`Mutex`], with which it cannot share a path.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// let lock = znode_client::recipes::RwLock::new(&client, "/locks/index");
/// let (first, second) = (lock.read().await?, lock.read().await?);
/// assert!(lock.try_write().await?.is_none());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct RwLock {
    read: WaitQueue,
    write: WaitQueue,
}

impl RwLock {
    /// The lock at `path`, which is made when it is needed.
    pub fn new(client: &Client, path: impl Into<String>) -> Self {
        let read = WaitQueue::new(client, path.into(), Claim::Read);
        RwLock { write: WaitQueue { claim: Claim::Write, ..read.clone() }, read }
    }

    /// Sets the names, data and ACL of its nodes.
    #[must_use]
    pub fn with_options(self, options: LockOptions) -> Self {
        RwLock {
            read: WaitQueue { options: options.clone(), ..self.read },
            write: WaitQueue { options, ..self.write },
        }
    }

    /// Waits until no writer is ahead.
    pub fn read(&self) -> impl Future<Output = Result<Guard>> + Send + use<> {
        let queue = self.read.clone();
        async move { queue.acquire().await }
    }

    /// Takes a read lock if no writer holds or waits.
    pub fn try_read(&self) -> impl Future<Output = Result<Option<Guard>>> + Send + use<> {
        let queue = self.read.clone();
        async move { queue.try_acquire().await }
    }

    /// Waits for a read lock for at most this long.
    pub fn read_timeout(
        &self,
        timeout: Duration,
    ) -> impl Future<Output = Result<Option<Guard>>> + Send + use<> {
        let queue = self.read.clone();
        async move { queue.acquire_timeout(timeout).await }
    }

    /// Waits until nobody is ahead.
    pub fn write(&self) -> impl Future<Output = Result<Guard>> + Send + use<> {
        let queue = self.write.clone();
        async move { queue.acquire().await }
    }

    /// Takes the write lock if nobody holds or waits.
    pub fn try_write(&self) -> impl Future<Output = Result<Option<Guard>>> + Send + use<> {
        let queue = self.write.clone();
        async move { queue.try_acquire().await }
    }

    /// Waits for the write lock for at most this long.
    pub fn write_timeout(
        &self,
        timeout: Duration,
    ) -> impl Future<Output = Result<Option<Guard>>> + Send + use<> {
        let queue = self.write.clone();
        async move { queue.acquire_timeout(timeout).await }
    }

    /// Turns this lock's write guard into a read guard with the same token. No writer gets in between.
    /// If it fails, nothing is held.
    pub async fn downgrade(&self, writer: Guard) -> Result<Guard> {
        in_time(&self.read.client, &self.read.path, self.replace(writer)).await
    }

    async fn replace(&self, writer: Guard) -> Result<Guard> {
        let WaitQueue { client, path: parent, options, .. } = &self.read;
        let old = &writer.ticket;
        let number = match Marker::parse(old.name()) {
            Some((marker, number))
                if marker == options.naming.marker(Claim::Write)
                    && path::parent(old.path()) == Some(parent) =>
            {
                number
            }
            _ => {
                let why = format!("this is no write guard of {parent}");
                return Err(Error::new(ErrorKind::InvalidArgument, why).with_path(old.path()));
            }
        };
        // With the writer's number, the reader has the writer's place.
        let name = format!("{}{number:010}", options.naming.new_name(Claim::Read));
        let (mut ticket, names) = Ticket::take(old.session(), parent, &name, false, options).await?;
        // The release cannot tell this if its reply is lost.
        if !names.contains(old.name()) {
            return Err(old.lost());
        }
        ticket.token = old.token;
        let reader = Guard::new(client, ticket).await?;
        writer.release().await?;
        Ok(reader)
    }

    /// The readers and writers that hold or wait, in order.
    pub async fn contenders(&self) -> Result<Vec<Contender>> {
        self.read.contenders().await
    }
}
