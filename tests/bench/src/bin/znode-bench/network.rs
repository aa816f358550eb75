//! Production's conditions: a round trip to the server, and another client that writes.

use std::net::SocketAddr;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use znode_harness::{Direction, Payload, Proxy, RawSession, Server, opcode};

const WRITE_INTERVAL: Duration = Duration::from_millis(5);
const WRITTEN: &str = "/written";

/// The writer ends with it.
pub struct Network {
    proxy: Proxy,
    _stop: Sender<()>,
}

impl Network {
    pub fn to(server: &Server, round_trip_ms: u64) -> Network {
        let proxy = Proxy::opaque(server.addr());
        for direction in [Direction::ToServer, Direction::ToClient] {
            proxy.delay(direction, Duration::from_millis(round_trip_ms) / 2);
        }
        let mut writer = RawSession::connect(server.addr());
        writer.call(opcode::CREATE, Payload::default().create(WRITTEN, b"", 0));
        let (stop, stopped) = mpsc::channel();
        thread::spawn(move || {
            let mut due = Instant::now();
            while stopped.recv_timeout(due.saturating_duration_since(Instant::now()))
                == Err(RecvTimeoutError::Timeout)
            {
                let reply =
                    writer.call(opcode::SET_DATA, Payload::default().buffer(WRITTEN).buffer("x").int(-1));
                assert_eq!(reply.error, 0, "the other client's write failed");
                due += WRITE_INTERVAL;
            }
        });
        Network { proxy, _stop: stop }
    }

    pub fn addr(&self) -> SocketAddr {
        self.proxy.addr()
    }
}
