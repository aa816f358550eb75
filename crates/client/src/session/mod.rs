//! The session core: a state machine with no socket, clock or ambient randomness.
//!
//! Its driver feeds it commands, the results of its [`Action`]s, bytes and the time, and takes from it
//! actions, bytes and one deadline. Callers are answered through the channels in their calls.

mod call;
mod describe;
mod dialer;
mod dispatch;
mod frames;
mod handshake;
#[cfg(any(test, fuzzing))]
pub(crate) mod hostile;
mod lease;
mod lifecycle;
mod merge;
mod pipeline;
mod registry;
mod replies;
mod restore;
#[cfg(test)]
mod sim;
mod support;
mod timers;
mod window;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use secrecy::SecretSlice;
use tokio::sync::oneshot;
use znode_proto::jute::Encode;
use znode_proto::records::RequestHeader;
use znode_proto::{OpCode, frame};

pub(crate) use self::call::{Call, Command, Reply, Role};
use self::dialer::Dialer;
pub(crate) use self::dialer::Target;
use self::frames::FrameReader;
use self::lease::{Lease, Reach};
pub(crate) use self::lifecycle::LEAVE_PATIENCE;
use self::merge::Merger;
use self::pipeline::Pipeline;
use self::registry::Registry;
pub(crate) use self::registry::{Sink, Subscription, WatchKind};
use self::support::Support;
pub(crate) use self::window::MIN_BYTES;
use self::window::Window;
use crate::error::{Error, ErrorKind, Fault, Outcome};
use crate::state::{Board, SessionTicket};
use crate::{Gap, Host};

/// The settings that the core acts on. [`Builder`](crate::Builder) documents them.
#[derive(Clone)]
pub(crate) struct Config {
    pub session_timeout: Duration,
    pub connect_timeout: Duration,
    pub wait_for_server: Duration,
    pub allow_read_only: bool,
    pub renew: bool,
    pub merge_reads: bool,
    pub max_request: usize,
    pub max_reply: usize,
    pub resume: Option<SessionTicket>,
    /// The bodies of the auth packets that every connection starts with.
    pub credentials: Vec<SecretSlice<u8>>,
    pub uses_sasl: bool,
    pub uses_tls: bool,
}

/// What the driver must do. Each of the first three ends whatever connection or attempt there is.
#[derive(Debug)]
pub(crate) enum Action {
    /// Look the host up, then call [`Session::resolved`].
    Resolve(Host),
    /// Connect, then call [`Session::dialed`] or [`Session::link_failed`].
    Dial(Target),
    HangUp,
    /// Start a SASL exchange with this host, then call [`Session::sasl_stepped`].
    SaslStart(Host),
    /// Give the exchange this token, then call [`Session::sasl_stepped`].
    SaslStep(Option<Bytes>),
    /// While this connection lasts, look for a server that takes writes, and then call
    /// [`Session::found_writable`].
    SeekWritable(Vec<Host>),
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Phase {
    /// Pausing until the next attempt.
    Waiting(Instant),
    /// Resolving or connecting.
    Dialing,
    /// The connect request is out.
    Greeting,
    /// `srvr` is out, in place of a connect request.
    Describing,
    Sasl,
    /// The credential with this index is out.
    Auth(usize),
    /// The first real request is out, which shows whether the server will serve us.
    Probing(OpCode),
    /// This many requests that restore watches are unanswered.
    Restoring(usize),
    Ready,
    Ended,
}

/// What a connection is for.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
enum Purpose {
    /// To serve calls in the client's own session.
    #[default]
    Serve,
    /// To ask a server why it has hung up on a handshake.
    Describe,
    /// To serve reads in a session of a read-only server's own, while the client's waits for a quorum. From 3.7
    /// such a server resumes none of the quorum's sessions.
    ReadOnly,
    /// To close the abandoned session.
    Close,
}

/// What belongs to one connection, and goes with it.
#[derive(Default)]
struct Link {
    input: FrameReader,
    output: Vec<u8>,
    written: usize,
    /// When each unanswered ping was sent.
    pings: VecDeque<Instant>,
    purpose: Purpose,
    window: Window,
    /// When bytes of a reply last came in. Those of events do not count.
    flowed: Option<Instant>,
    read_only: bool,
    /// The one request in flight may cost the connection, so nothing is sent beside it.
    alone: bool,
    /// The connection is given up as soon as its requests are answered.
    moving: bool,
    close_sent: bool,
}

/// The client is on its way out.
struct Leaving {
    keep_session: bool,
    deadline: Instant,
    waiters: Vec<oneshot::Sender<Reply>>,
}

pub(crate) struct Session {
    config: Config,
    board: Arc<Board>,
    phase: Phase,
    actions: VecDeque<Action>,
    dialer: Dialer,
    link: Link,
    support: Support,
    merger: Merger,
    registry: Registry,
    /// Calls not yet sent, in the order in which they were made.
    queue: VecDeque<Call>,
    pipeline: Pipeline,

    /// 0 until a server grants a session.
    id: i64,
    password: SecretSlice<u8>,
    timeout: Duration,
    last_zxid: i64,
    /// Whether the quorum knows the session. One begun on a read-only server cannot be resumed.
    durable: bool,
    /// Whether users have been told of this session.
    announced: bool,
    /// How far the next connection's first request must go, for reads to be right: to the leader to catch up
    /// with it, and to a quorum if a write may still be on its way.
    catch_up: Option<Reach>,
    /// A session that was given up and may be alive. Its ephemeral nodes would be in the way of its successor's.
    abandoned: Option<SessionTicket>,
    /// What the attempt in hand is for, if the one before it has decided that.
    next_purpose: Option<Purpose>,
    lease: Lease,
    /// What streams are told when their watches are next restored.
    gap: Gap,

    /// When the newest answered request was sent.
    confirmed: Instant,
    /// `confirmed` as of the last connection that served calls. Handshakes that get no further do not
    /// move it, or they could keep a useless session and its locks alive for ever.
    served: Instant,
    last_sent: Instant,
    attempt_started: Instant,
    started: Instant,
    /// No call's deadline is before this.
    call_deadline: Option<Instant>,
    /// The queue is swept for abandoned calls when it is this long.
    sweep_at: usize,
    /// Connections in a row that broke while probing, and while restoring watches.
    broken_probes: u8,
    /// How often in a row the server in hand has hung up in the SASL exchange.
    broken_logins: u8,
    /// Whether a server has shown itself new enough to say so when it refuses a login.
    refusals_are_spoken: bool,
    broken_restores: u8,
    /// Whether this round of attempts found the credentials unavailable.
    lacked_credentials: bool,
    /// Hears how the first connect went.
    first_connect: Option<oneshot::Sender<Result<(), Error>>>,
    leaving: Option<Leaving>,
}

const MIN_SWEEP: usize = 1024;

impl Session {
    pub fn new(
        config: Config,
        hosts: Vec<Host>,
        board: Arc<Board>,
        first_connect: oneshot::Sender<Result<(), Error>>,
        seed: u64,
        now: Instant,
    ) -> Self {
        let ticket = config.resume.clone().unwrap_or_else(|| SessionTicket::new(0, &[], 0));
        board.last_zxid.store(ticket.last_zxid(), Ordering::Relaxed);
        board.publish(|published| published.hosts.clone_from(&hosts));
        Session {
            board,
            phase: Phase::Waiting(now),
            actions: VecDeque::new(),
            dialer: Dialer::new(hosts, seed),
            link: Link::default(),
            support: Support::default(),
            merger: Merger::default(),
            registry: Registry::default(),
            queue: VecDeque::new(),
            pipeline: Pipeline::default(),
            id: ticket.id(),
            password: ticket.password().to_vec().into(),
            timeout: ticket.timeout().unwrap_or(config.session_timeout),
            last_zxid: ticket.last_zxid(),
            durable: config.resume.is_some(),
            announced: false,
            catch_up: config.resume.is_some().then_some(Reach::Leader),
            abandoned: None,
            next_purpose: None,
            lease: Lease::default(),
            gap: Gap::Reconnected,
            confirmed: now,
            served: now,
            last_sent: now,
            attempt_started: now,
            started: now,
            call_deadline: None,
            sweep_at: MIN_SWEEP,
            broken_probes: 0,
            broken_logins: 0,
            refusals_are_spoken: false,
            broken_restores: 0,
            lacked_credentials: false,
            first_connect: Some(first_connect),
            leaving: None,
            config,
        }
    }

    pub fn is_ended(&self) -> bool {
        self.phase == Phase::Ended
    }

    /// How many calls are sent and unanswered.
    pub fn in_flight(&self) -> usize {
        self.pipeline.calls.len()
    }

    /// Whether anything rests on the lease.
    pub fn has_holders(&self) -> bool {
        self.lease.holders > 0
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// Where to append bytes from the server, before calling [`received`](Self::received).
    pub fn input(&mut self) -> &mut BytesMut {
        self.link.input.space()
    }

    /// The bytes to write now. A call counts as sent from the moment that it is in here, so calls are
    /// added only when the socket has taken all that came before.
    pub fn output(&mut self, now: Instant) -> &[u8] {
        if self.link.written == self.link.output.len() {
            self.link.written = 0;
            self.link.output.clear();
            self.dispatch(now);
        }
        &self.link.output[self.link.written..]
    }

    /// Notes that the socket took `count` bytes of the [`output`](Self::output).
    pub fn wrote(&mut self, count: usize) {
        self.link.written += count;
        self.board.counters.bytes_sent.add(count);
    }

    #[inline]
    pub fn command(&mut self, command: Command, now: Instant) {
        match command {
            Command::Call(call) => self.enqueue(call),
            Command::Fill(call) => self.fill(call),
            Command::Unwatch(path) => self.registry.prune(&path),
            Command::SetHosts(hosts) => self.set_hosts(hosts),
            Command::AddLease(id) if id == self.id => self.lease.holders += 1,
            Command::DropLease(id) if id == self.id => {
                self.lease.holders = self.lease.holders.saturating_sub(1)
            }
            Command::AddLease(_) | Command::DropLease(_) => {}
            Command::Leave { keep_session, done } => self.leave(keep_session, done, now),
        }
    }

    /// Brings the statistics' gauges up to date.
    pub fn update_gauges(&self) {
        let counters = &self.board.counters;
        counters.in_flight.set(self.pipeline.calls.len());
        counters.queued.set(self.queue.len());
        counters.watches.set(self.registry.len());
        self.board.send_window.store(self.link.window.bytes, Ordering::Relaxed);
    }

    #[inline]
    fn enqueue(&mut self, mut call: Call) {
        if self.leaving.is_some() || self.is_ended() {
            return call.fail_queued(&self.board.end());
        }
        if let Some(fault) = self.outlived(&call) {
            return call.fail_queued(&fault);
        }
        if self.queue.len() >= self.sweep_at {
            self.queue.retain(|call| !call.is_abandoned());
            self.sweep_at = MIN_SWEEP.max(2 * self.queue.len());
        }
        self.note_deadline(call.deadline);
        self.queue.push_back(call);
    }

    fn fill(&mut self, call: Option<Call>) {
        let place = self.queue.iter().position(|call| matches!(call.role, Role::Granted));
        match (place, call) {
            (Some(at), Some(call)) => {
                self.note_deadline(call.deadline);
                self.queue[at] = call;
            }
            (Some(at), None) => _ = self.queue.remove(at),
            (None, Some(mut call)) => call.fail_queued(&self.board.end()),
            (None, None) => {}
        }
    }

    /// The fault of a call that is tied to a session that is over.
    #[inline]
    fn outlived(&self, call: &Call) -> Option<Fault> {
        let is_over = call.pin != 0 && (call.pin != self.id || !self.announced);
        is_over.then(|| Fault::new(ErrorKind::SessionExpired, Outcome::NotSent))
    }

    /// Appends a frame to the output.
    #[inline]
    fn write(&mut self, xid: i32, op: OpCode, body: &impl Encode, now: Instant) {
        // Every body is within the request limit, which is within a frame's.
        _ = frame::write(&mut self.link.output, &RequestHeader { xid, op }, body);
        self.last_sent = now;
    }
}
