//! One server process: standalone, or a member of an ensemble.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use crate::raw::{ask, http_answers};
use crate::{Builder, Java, Port, Process, RawSession, Scratch, ZkCli};
use crate::{expire_session, four_letter_word, lock, unique_path, version, wait_for, wait_until};

/// A server that is starting can accept a connection and never answer it, so a probe is not waited for long.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// The role in which a server serves clients.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Mode {
    Standalone,
    Leader,
    Follower,
    Observer,
    ReadOnly,
}

/// A server's place in an ensemble.
#[derive(Debug)]
pub(crate) struct Peer {
    pub id: usize,
    pub observer: bool,
    pub line: String,
    /// For the quorum, and for elections.
    pub ports: [Port; 2],
}

impl Peer {
    pub fn new(id: usize, observer: bool, client: SocketAddr) -> Peer {
        let ports = [Port::reserve(), Port::reserve()];
        let role = if observer { "observer" } else { "participant" };
        let client = if version().at_least(3, 5) { format!(";{client}") } else { String::new() };
        let line = format!("server.{id}={}:{}:{role}{client}", ports[0].addr(), ports[1].number());
        Peer { id, observer, line, ports }
    }
}

/// What a server keeps across restarts.
#[derive(Debug)]
pub(crate) struct Parts {
    pub java: Java,
    pub client: Port,
    pub admin: Option<Port>,
    pub secure: Option<Port>,
    pub peer: Option<Peer>,
    pub dir: Scratch,
}

#[derive(Debug)]
struct Running {
    process: Process,
    paused: bool,
}

#[derive(Debug)]
struct Inner {
    // First, so that the process is gone before its ports and folder are given up.
    running: Mutex<Option<Running>>,
    parts: Parts,
}

/// A real ZooKeeper server. Clones are handles to the same one, and dropping the last kills it.
///
/// Its ports and data stay while it is stopped. If the test panics, the end of its log is printed.
#[derive(Debug, Clone)]
pub struct Server(Arc<Inner>);

impl Server {
    pub(crate) fn new(parts: Parts) -> Server {
        Server(Arc::new(Inner { running: Mutex::new(None), parts }))
    }

    /// The default standalone server of this process, started on first use.
    ///
    /// Tests that use it stay under a [`unique_path`], and never stop it.
    pub fn shared() -> &'static Server {
        static SHARED: LazyLock<Server> = LazyLock::new(Server::start);
        &SHARED
    }

    /// Starts a standalone server of the caller's own, with the default settings.
    pub fn start() -> Server {
        Server::builder().start()
    }

    /// The default settings, to change.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The client port.
    pub fn addr(&self) -> SocketAddr {
        self.0.parts.client.addr()
    }

    /// The client port as a connect string.
    pub fn connect_string(&self) -> String {
        self.addr().to_string()
    }

    /// The AdminServer's port. Needs [`Builder::admin_server`].
    pub fn admin_addr(&self) -> SocketAddr {
        self.0.parts.admin.as_ref().expect("the server was built without `admin_server`").addr()
    }

    /// The TLS port. Needs [`Builder::secure_port`].
    pub fn secure_addr(&self) -> SocketAddr {
        self.0.parts.secure.as_ref().expect("the server was built without `secure_port`").addr()
    }

    /// Its id in the ensemble, from 1.
    pub fn id(&self) -> usize {
        self.peer().id
    }

    /// Its `server.ID=…` line, as reconfig takes it.
    pub fn member_line(&self) -> &str {
        &self.peer().line
    }

    fn peer(&self) -> &Peer {
        self.0.parts.peer.as_ref().expect("a standalone server is no member")
    }

    /// Its folder, which holds `zoo.cfg` and `data`.
    pub fn dir(&self) -> &Path {
        self.0.parts.dir.path()
    }

    /// All that it has printed: warnings and errors.
    pub fn log(&self) -> String {
        self.0.log()
    }

    /// Its process id, unless it was killed or has ended.
    pub fn pid(&self) -> Option<u32> {
        let mut running = lock(&self.0.running);
        let process = &mut running.as_mut()?.process;
        process.status().is_none().then(|| process.id())
    }

    /// Whether its process is there, paused or not.
    pub fn is_running(&self) -> bool {
        self.pid().is_some()
    }

    /// Whether it was started, and neither killed nor paused since.
    pub(crate) fn should_answer(&self) -> bool {
        lock(&self.0.running).as_ref().is_some_and(|running| !running.paused)
    }

    /// Starts it unless it is running, and does not wait. This is for a member that has no quorum yet.
    pub fn spawn(&self) {
        let mut running = lock(&self.0.running);
        if running.as_mut().is_some_and(|running| running.process.status().is_none()) {
            return;
        }
        let log = || {
            File::options()
                .create(true)
                .append(true)
                .open(self.dir().join("log"))
                .expect("cannot open the log")
        };
        let mut command = self.0.parts.java.command();
        let process =
            Process::spawn(command.current_dir(self.dir()).stdin(Stdio::null()).stdout(log()).stderr(log()));
        *running = Some(Running { process, paused: false });
    }

    /// Ends it with SIGKILL. Its ports then refuse connections.
    pub fn kill(&self) {
        *lock(&self.0.running) = None;
    }

    /// Kills it if it is running, starts it with its data, and waits until it serves.
    pub fn restart(&self) {
        self.kill();
        self.spawn();
        self.wait_serving();
    }

    /// Freezes it. Its ports still accept connections, and nothing answers.
    pub fn pause(&self) {
        let mut running = lock(&self.0.running);
        let running = running.as_mut().expect("the server is not running");
        running.process.pause();
        running.paused = true;
    }

    /// Lets it go on after [`Server::pause`].
    pub fn resume(&self) {
        let mut running = lock(&self.0.running);
        let running = running.as_mut().expect("the server is not running");
        running.process.signal("CONT");
        running.paused = false;
    }

    /// Its role, or `None` if it does not serve clients just now.
    pub fn mode(&self) -> Option<Mode> {
        if !self.should_answer() {
            return None;
        }
        let answer = ask(self.addr(), b"srvr", PROBE_TIMEOUT).ok()?;
        match answer.lines().find_map(|line| line.strip_prefix("Mode: "))? {
            "standalone" => Some(Mode::Standalone),
            "leader" => Some(Mode::Leader),
            "follower" => Some(Mode::Follower),
            "observer" => Some(Mode::Observer),
            "read-only" => Some(Mode::ReadOnly),
            _ => None,
        }
    }

    /// Waits until it serves clients on all its ports, in any role, and returns that role.
    pub fn wait_serving(&self) -> Mode {
        let mode = wait_for("the server to serve", || {
            self.assert_running();
            self.mode()
        });
        let parts = &self.0.parts;
        if let Some(secure) = &parts.secure {
            wait_until("the secure port", || std::net::TcpStream::connect(secure.addr()).is_ok());
        }
        if let Some(admin) = parts.admin.as_ref().filter(|_| version().at_least(3, 5)) {
            wait_until("the AdminServer", || http_answers(admin.addr()).is_ok());
        }
        mode
    }

    /// Waits until it serves in this role.
    pub fn wait_mode(&self, mode: Mode) {
        wait_until(&format!("the server to be in mode {mode:?}"), || {
            self.assert_running();
            self.mode() == Some(mode)
        });
    }

    pub(crate) fn assert_running(&self) {
        assert!(self.is_running(), "the server at {} is not running. Its log:\n{}", self.addr(), self.log());
    }

    /// Its answer to a four-letter word.
    pub fn four_letter_word(&self, word: &str) -> String {
        four_letter_word(self.addr(), word).unwrap_or_else(|error| panic!("no answer to `{word}`: {error}"))
    }

    /// A whole-number value from `mntr`, such as `zk_watch_count`.
    pub fn metric(&self, name: &str) -> i64 {
        let answer = self.four_letter_word("mntr");
        let value = answer.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('\t')?.parse().ok());
        value.unwrap_or_else(|| panic!("`mntr` has no whole number {name}:\n{answer}"))
    }

    /// Creates an empty node at a [`unique_path`] and returns the path. It makes a good chroot.
    pub fn unique_node(&self) -> String {
        let path = unique_path();
        RawSession::connect(self.addr()).create(&path, b"");
        path
    }

    /// See [`expire_session`].
    pub fn expire_session(&self, id: i64, password: &[u8]) {
        expire_session(self.addr(), id, password);
    }

    /// Apache's shell, pointed at this server.
    pub fn zkcli(&self) -> ZkCli {
        ZkCli::new(self.addr())
    }
}

impl Inner {
    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.parts.dir.path().join("log")).unwrap_or_default()).into_owned()
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().filter(|line| !line.starts_with("\tat ")).collect();
            let tail = lines[lines.len().saturating_sub(20)..].join("\n");
            eprintln!("--- end of the log of the server at {} ---\n{tail}", self.parts.client.addr());
        }
    }
}
