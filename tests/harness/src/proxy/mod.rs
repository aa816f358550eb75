//! A TCP proxy that knows ZooKeeper's frames and injects faults.

mod frame;
mod lane;
mod link;

use std::fmt;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use frame::{Action, Direction, Frame};
use link::Link;

use crate::{Port, eventually, lock, wait_for, wait_until};

/// A fault proxy in front of one server. Clones are handles to the same one, and dropping the last stops it.
///
/// It forwards everything until told otherwise. TLS and four-letter words pass too: they can be cut, stalled,
/// delayed and split, but rules and the log do not see them.
#[derive(Clone)]
pub struct Proxy(Arc<Owner>);

struct Owner {
    port: Port,
    acceptor: Mutex<Option<Acceptor>>,
    shared: Arc<Shared>,
}

struct Acceptor {
    stop: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

/// What becomes of a new connection.
#[derive(Clone, Copy, PartialEq)]
enum Admission {
    Forward,
    Silence,
    Close,
}

struct State {
    target: SocketAddr,
    is_opaque: bool,
    admission: Admission,
    stalled: [bool; 2],
    delay: [Duration; 2],
    piece_size: Option<usize>,
    /// Bytes a second, in each direction.
    rate: [Option<usize>; 2],
    accepted: usize,
    links: Vec<Weak<Link>>,
}

type Hook = Box<dyn FnMut(&Frame) -> Action + Send>;

struct Rule {
    matches: Box<dyn FnMut(&Frame) -> bool + Send>,
    action: Action,
    trigger: Trigger,
}

#[derive(Default)]
struct Rules {
    once: Vec<Rule>,
    hook: Option<Hook>,
    panicked: bool,
}

struct Shared {
    state: Mutex<State>,
    rules: Mutex<Rules>,
    /// `None` while recording is off.
    log: Mutex<Option<Vec<Frame>>>,
}

/// Tells whether the rule from [`Proxy::once`] has met its frame.
#[derive(Debug, Clone, Default)]
pub struct Trigger(Arc<OnceLock<Frame>>);

impl Trigger {
    fn fire(&self, frame: &Frame) {
        self.0.get_or_init(|| frame.clone());
    }

    /// The frame, if it has come.
    pub fn frame(&self) -> Option<Frame> {
        self.0.get().cloned()
    }

    /// Blocks until the frame has come.
    #[track_caller]
    pub fn wait(&self) -> Frame {
        wait_for("the proxy's rule to match", || self.frame())
    }

    /// [`Trigger::wait`] for async tests.
    pub async fn fired(&self) -> Frame {
        eventually("the proxy's rule to match", async || self.0.get().is_some()).await;
        self.wait()
    }
}

impl Proxy {
    /// Starts a proxy for `target` on a port of its own.
    pub fn start(target: SocketAddr) -> Proxy {
        Proxy::new(target, false)
    }

    /// A proxy that passes bytes on without looking for frames: for a member's quorum port, or where speed matters.
    /// Rules and the log do not see its traffic, and it waits up to 2 s for the target to listen.
    pub fn opaque(target: SocketAddr) -> Proxy {
        Proxy::new(target, true)
    }

    fn new(target: SocketAddr, is_opaque: bool) -> Proxy {
        let state = State {
            target,
            is_opaque,
            admission: Admission::Forward,
            stalled: [false; 2],
            delay: [Duration::ZERO; 2],
            piece_size: None,
            rate: [None; 2],
            accepted: 0,
            links: Vec::new(),
        };
        let shared = Shared { state: state.into(), rules: Mutex::default(), log: Some(Vec::new()).into() };
        let proxy =
            Proxy(Arc::new(Owner { port: Port::reserve(), acceptor: None.into(), shared: shared.into() }));
        proxy.accept();
        proxy
    }

    /// Where it listens.
    pub fn addr(&self) -> SocketAddr {
        self.0.port.addr()
    }

    /// Where it listens, as a connect string.
    pub fn connect_string(&self) -> String {
        self.addr().to_string()
    }

    /// Forwards new connections, as at the start. One whose server cannot be reached is closed.
    pub fn accept(&self) {
        self.admit(Admission::Forward);
    }

    /// Accepts new connections and never answers them, not even after [`Proxy::accept`].
    pub fn accept_silently(&self) {
        self.admit(Admission::Silence);
    }

    /// Accepts new connections and closes them at once. Unlike refused ones, they are counted.
    pub fn accept_and_close(&self) {
        self.admit(Admission::Close);
    }

    /// Stops listening, so that new connections are refused. Open ones go on.
    pub fn refuse(&self) {
        self.0.stop_listening();
    }

    fn admit(&self, admission: Admission) {
        lock(&self.0.shared.state).admission = admission;
        lock(&self.0.acceptor).get_or_insert_with(|| {
            let (listener, shared) = (self.0.port.listen(), Arc::clone(&self.0.shared));
            let stop = Arc::new(AtomicBool::new(false));
            let stopped = Arc::clone(&stop);
            Acceptor { stop, thread: thread::spawn(move || shared.serve(&listener, &stopped)) }
        });
    }

    /// Closes every open connection on both sides. What the proxy holds of them is lost.
    pub fn cut(&self) {
        self.0.shared.links().iter().for_each(|link| link.close(false));
    }

    /// As [`Proxy::cut`], but clients get a TCP reset.
    pub fn reset(&self) {
        self.0.shared.links().iter().for_each(|link| link.close(true));
    }

    /// Closes every open connection on the client's side alone. The server hears silence until
    /// [`Proxy::release`].
    pub fn cut_clients(&self) {
        self.stall_open(Direction::ToServer);
        self.stall_open(Direction::ToClient);
        self.0.shared.links().iter().for_each(|link| link.close_client());
    }

    /// [`Proxy::refuse`], then [`Proxy::cut`]: an outage that lasts until [`Proxy::accept`].
    pub fn disconnect(&self) {
        self.refuse();
        self.cut();
    }

    /// Holds all that travels this way, a close included, on open and new connections, until
    /// [`Proxy::release`]. Past 1 MiB the proxy stops reading, so the sender's writes block in the end.
    pub fn stall(&self, direction: Direction) {
        lock(&self.0.shared.state).stalled[direction as usize] = true;
        self.stall_open(direction);
    }

    /// As [`Proxy::stall`], but new connections work.
    pub fn stall_open(&self, direction: Direction) {
        for link in self.0.shared.links() {
            link.lane(direction).change(|queue| queue.stalled = true);
        }
    }

    /// Ends every stall, and delivers what was held.
    pub fn release(&self) {
        lock(&self.0.shared.state).stalled = [false; 2];
        for link in self.0.shared.links() {
            link.lane(Direction::ToServer).change(lane::Queue::release);
            link.lane(Direction::ToClient).change(lane::Queue::release);
        }
    }

    /// Adds latency in one direction. Frames wait side by side, so pipelining still pays.
    pub fn delay(&self, direction: Direction, delay: Duration) {
        lock(&self.0.shared.state).delay[direction as usize] = delay;
    }

    /// Lets each connection carry this many bytes a second in one direction.
    pub fn limit(&self, direction: Direction, bytes_per_second: usize) {
        lock(&self.0.shared.state).rate[direction as usize] = Some(bytes_per_second);
    }

    /// Writes both ways in pieces of at most this many bytes. 0 turns that off.
    pub fn split(&self, piece_size: usize) {
        lock(&self.0.shared.state).piece_size = Some(piece_size).filter(|size| *size > 0);
    }

    /// Applies `action` to the next frame that matches. Such rules come before the hook, oldest first.
    pub fn once(&self, matches: impl FnMut(&Frame) -> bool + Send + 'static, action: Action) -> Trigger {
        let trigger = Trigger::default();
        lock(&self.0.shared.rules).once.push(Rule {
            matches: Box::new(matches),
            action,
            trigger: trigger.clone(),
        });
        trigger
    }

    /// Lets the server apply the next request with this opcode, and cuts the connection in place of the reply.
    pub fn lose_reply(&self, opcode: i32) -> Trigger {
        self.once(move |frame| frame.is_reply(opcode), Action::Cut)
    }

    /// Asks `hook` what to do with each frame from now on, in place of any earlier hook.
    ///
    /// It sees one frame at a time, and must not set or clear rules itself. If it panics, the connection is cut
    /// and dropping the proxy fails the test.
    pub fn intercept(&self, hook: impl FnMut(&Frame) -> Action + Send + 'static) {
        lock(&self.0.shared.rules).hook = Some(Box::new(hook));
    }

    /// Removes the hook, and the rules that have not matched yet.
    pub fn clear_rules(&self) {
        let mut rules = lock(&self.0.shared.rules);
        rules.hook = None;
        rules.once.clear();
    }

    /// Every frame that it has read, in order and as sent, whatever became of it.
    pub fn frames(&self) -> Vec<Frame> {
        lock(&self.0.shared.log).clone().unwrap_or_default()
    }

    /// The clients' frames, without handshakes and pings.
    pub fn requests(&self) -> Vec<Frame> {
        let mut frames = self.frames();
        frames.retain(|frame| {
            frame.opcode().is_some_and(|op| op != crate::opcode::PING && frame.is_request(op))
        });
        frames
    }

    /// Empties the log, and turns it on or off. It is on at the start, and grows without limit.
    pub fn record(&self, on: bool) {
        *lock(&self.0.shared.log) = on.then(Vec::new);
    }

    /// The id and password of the last session in the log that a server granted.
    pub fn session(&self) -> Option<(i64, Vec<u8>)> {
        let log = lock(&self.0.shared.log);
        let from_server = log.iter().flatten().filter(|frame| frame.direction == Direction::ToClient);
        from_server.filter_map(Frame::session).rfind(|(id, _)| *id != 0).map(|(id, key)| (id, key.to_vec()))
    }

    /// How many connections it has accepted in all.
    pub fn connections(&self) -> usize {
        lock(&self.0.shared.state).accepted
    }

    /// How many connections are open on the client's side.
    pub fn open_connections(&self) -> usize {
        self.0.shared.links().iter().filter(|link| link.is_open()).count()
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Proxy").field(&self.addr()).finish()
    }
}

impl Owner {
    fn stop_listening(&self) {
        let mut acceptor = lock(&self.acceptor);
        let Some(Acceptor { stop, thread }) = acceptor.take() else { return };
        stop.store(true, Ordering::SeqCst);
        // The first connection wakes the thread, and one that fails shows that the listener is gone.
        wait_until("the proxy to stop listening", || TcpStream::connect(self.port.addr()).is_err());
        thread.join().expect("the proxy's listener panicked");
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.stop_listening();
        self.shared.links().iter().for_each(|link| link.close(false));
        assert!(thread::panicking() || !lock(&self.shared.rules).panicked, "a rule of the proxy panicked");
    }
}

fn connect_when_listening(target: SocketAddr) -> Option<TcpStream> {
    (0..100).find_map(|_| {
        TcpStream::connect(target).inspect_err(|_| thread::sleep(Duration::from_millis(20))).ok()
    })
}

impl Shared {
    fn serve(self: &Arc<Shared>, listener: &TcpListener, stop: &AtomicBool) {
        for client in listener.incoming().take_while(|_| !stop.load(Ordering::SeqCst)).flatten() {
            // A follower tries again if a new leader does not listen yet, and gives up on one that hangs up.
            let (target, is_opaque) = {
                let state = lock(&self.state);
                (state.target, state.is_opaque)
            };
            let early = is_opaque.then(|| connect_when_listening(target)).flatten();
            // Locked throughout, so that a connection which has been counted can also be cut and stalled.
            let mut state = lock(&self.state);
            let number = state.accepted;
            state.accepted += 1;
            let server = match state.admission {
                Admission::Close => continue,
                Admission::Silence => None,
                Admission::Forward if early.is_some() => early,
                Admission::Forward => match TcpStream::connect_timeout(&state.target, Duration::from_secs(5))
                {
                    Ok(server) => Some(server),
                    Err(_) => continue,
                },
            };
            let Ok(link) = Link::new(number, client, server, is_opaque).map(Arc::new) else { continue };
            for direction in [Direction::ToServer, Direction::ToClient] {
                link.lane(direction).change(|queue| queue.stalled = state.stalled[direction as usize]);
            }
            state.links.retain(|link| link.strong_count() > 0);
            state.links.push(Arc::downgrade(&link));
            link.run(self);
        }
    }

    fn links(&self) -> Vec<Arc<Link>> {
        lock(&self.state).links.iter().filter_map(Weak::upgrade).collect()
    }

    fn delay(&self, direction: Direction) -> Duration {
        lock(&self.state).delay[direction as usize]
    }

    /// The most bytes to write at once, and the pause after so many, if writes are paced.
    fn pace(&self, direction: Direction) -> Option<(usize, Duration)> {
        let state = lock(&self.state);
        let by_rate =
            state.rate[direction as usize].map(|rate| (rate.div_ceil(100), Duration::from_millis(10)));
        // Without a gap the receiver would read the pieces as one.
        by_rate.or(state.piece_size.map(|size| (size, Duration::from_micros(20))))
    }

    fn decide(&self, frame: &Frame) -> (Action, Option<Trigger>) {
        let mut rules = lock(&self.rules);
        let decision = catch_unwind(AssertUnwindSafe(|| {
            match rules.once.iter_mut().position(|rule| (rule.matches)(frame)).map(|at| rules.once.remove(at))
            {
                Some(rule) => (rule.action, Some(rule.trigger)),
                None => (rules.hook.as_mut().map_or(Action::Forward, |hook| hook(frame)), None),
            }
        }));
        rules.panicked |= decision.is_err();
        decision.unwrap_or((Action::Cut, None))
    }

    fn record(&self, frame: &Frame) {
        if let Some(log) = lock(&self.log).as_mut() {
            log.push(frame.clone());
        }
    }
}
