//! One proxied connection: a reader and a writer thread for each direction.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use socket2::SockRef;

use super::lane::{Item, Lane, Queue};
use super::{Action, Direction, Frame, Shared};
use crate::lock;
use crate::raw::{framed, int_at, read_frame};

/// How soon a writer that is blocked notices that the link was reset.
const WRITE_POLL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(super) struct Link {
    number: usize,
    client: TcpStream,
    /// `None` if the proxy only listens.
    server: Option<TcpStream>,
    lanes: [Lane; 2],
    /// Set for an opaque proxy, and when the client speaks TLS or a four-letter word. Such bytes pass unseen by hooks.
    opaque: AtomicBool,
    client_open: AtomicBool,
    /// The requests that await a reply, by xid.
    requests: Mutex<HashMap<i32, Arc<[u8]>>>,
}

impl Link {
    pub fn new(
        number: usize,
        client: TcpStream,
        server: Option<TcpStream>,
        opaque: bool,
    ) -> io::Result<Link> {
        for stream in server.iter().chain([&client]) {
            stream.set_nodelay(true)?;
            stream.set_write_timeout(Some(WRITE_POLL))?;
        }
        Ok(Link {
            number,
            client,
            server,
            lanes: Default::default(),
            opaque: AtomicBool::new(opaque),
            client_open: AtomicBool::new(true),
            requests: Mutex::default(),
        })
    }

    /// Starts its threads. The sockets close when the last of them ends.
    pub fn run(self: Arc<Link>, shared: &Arc<Shared>) {
        for direction in [Direction::ToServer, Direction::ToClient] {
            for work in [Link::read, Link::write] {
                let (link, shared) = (Arc::clone(&self), Arc::clone(shared));
                thread::spawn(move || work(&link, &shared, direction));
            }
        }
    }

    pub fn lane(&self, direction: Direction) -> &Lane {
        &self.lanes[direction as usize]
    }

    pub fn is_open(&self) -> bool {
        self.client_open.load(Ordering::SeqCst)
    }

    pub fn close_client(&self) {
        // This fails only on a socket that the other end has already closed.
        let _ = self.client.shutdown(Shutdown::Both);
    }

    pub fn close(&self, reset: bool) {
        self.client_open.store(false, Ordering::SeqCst);
        for lane in &self.lanes {
            lane.change(|queue| queue.closed = true);
        }
        // These fail only on a socket that the other end has already closed.
        if reset {
            let _ = SockRef::from(&self.client).set_linger(Some(Duration::ZERO));
        }
        // Shutting down the writing side would send an orderly close ahead of the reset.
        let _ = self.client.shutdown(if reset { Shutdown::Read } else { Shutdown::Both });
        let _ = self.server.as_ref().map(|server| server.shutdown(Shutdown::Both));
    }

    /// The source and the sink of a direction.
    fn ends(&self, direction: Direction) -> (Option<&TcpStream>, Option<&TcpStream>) {
        match direction {
            Direction::ToServer => (Some(&self.client), self.server.as_ref()),
            Direction::ToClient => (self.server.as_ref(), Some(&self.client)),
        }
    }

    fn read(&self, shared: &Shared, direction: Direction) {
        let Some(source) = self.ends(direction).0 else { return };
        // However the stream ends, the other side sees a close, after all that came before it.
        let _ = self.read_frames(shared, direction, &mut BufReader::with_capacity(64 << 10, source));
        if direction == Direction::ToServer {
            self.client_open.store(false, Ordering::SeqCst);
        }
        let delay = shared.delay(direction);
        self.lane(direction).change(|queue| queue.push(Item::End, delay));
    }

    fn read_frames(
        &self,
        shared: &Shared,
        direction: Direction,
        source: &mut impl BufRead,
    ) -> io::Result<()> {
        let lane = self.lane(direction);
        // A handshake's length begins with a zero byte, which no word or TLS record does.
        if source.fill_buf()?.first().is_some_and(|byte| *byte != 0) {
            self.opaque.store(true, Ordering::SeqCst);
        }
        let mut handshake = true;
        while lane.wait_for_room() {
            if self.opaque.load(Ordering::SeqCst) {
                let bytes = source.fill_buf()?.to_vec();
                if bytes.is_empty() {
                    break;
                }
                source.consume(bytes.len());
                let delay = shared.delay(direction);
                lane.change(|queue| queue.push(Item::Bytes(bytes), delay));
            } else {
                let frame =
                    self.describe(direction, std::mem::take(&mut handshake), read_frame(source)?.into());
                if self.handle(shared, frame) {
                    break;
                }
            }
        }
        Ok(())
    }

    fn describe(&self, direction: Direction, handshake: bool, payload: Arc<[u8]>) -> Frame {
        let mut requests = lock(&self.requests);
        let request = int_at(&payload, 0).filter(|_| !handshake).and_then(|xid| match direction {
            Direction::ToServer => {
                requests.insert(xid, Arc::clone(&payload));
                Some(Arc::clone(&payload))
            }
            // Pings, credentials and restored watches use one xid each, over and over.
            Direction::ToClient if xid < 0 => requests.get(&xid).cloned(),
            Direction::ToClient => requests.remove(&xid),
        });
        Frame { direction, connection: self.number, handshake, payload, request }
    }

    /// Queues what the rules make of a frame. True if they end the connection.
    fn handle(&self, shared: &Shared, frame: Frame) -> bool {
        if self.lane(frame.direction).is_closed() {
            return true;
        }
        let (action, trigger) = shared.decide(&frame);
        let mut plan =
            Plan { frame: &frame, delay: shared.delay(frame.direction), replies: Vec::new(), ends: false };
        // With the lane locked, a test that sees the frame finds its stall in place, and a client that has its
        // reply finds that in the log.
        self.lane(frame.direction).change(|queue| {
            plan.queue(action, queue);
            shared.record(&frame);
            if let Some(trigger) = trigger {
                trigger.fire(&frame);
            }
        });
        let delay = shared.delay(Direction::ToClient);
        for reply in plan.replies {
            self.lane(Direction::ToClient).change(|queue| queue.push(reply, delay));
        }
        plan.ends
    }

    fn write(&self, shared: &Shared, direction: Direction) {
        let (lane, sink) = (self.lane(direction), self.ends(direction).1);
        while let Some(item) = lane.pop() {
            match (item, sink) {
                (Item::Bytes(bytes), Some(sink)) => {
                    // A server that is gone may have left replies, so its reader decides when the link ends.
                    if send(sink, &bytes, shared.pace(direction), lane).is_err()
                        && direction == Direction::ToClient
                    {
                        self.close(false);
                    }
                }
                (Item::Bytes(_), None) => {}
                // The server answers what it has, and then closes its side.
                (Item::End, Some(server)) if direction == Direction::ToServer => {
                    let _ = server.shutdown(Shutdown::Write);
                    return;
                }
                (Item::End | Item::Cut, _) => self.close(false),
                (Item::Reset, _) => self.close(true),
            }
        }
    }
}

/// Turns an action into queued items.
struct Plan<'a> {
    frame: &'a Frame,
    delay: Duration,
    /// For the client, when the frame is a request.
    replies: Vec<Item>,
    ends: bool,
}

impl Plan<'_> {
    fn queue(&mut self, action: Action, queue: &mut Queue) {
        let request = self.frame.direction == Direction::ToServer;
        match action {
            Action::Forward => queue.push(Item::Bytes(framed(self.frame.payload())), self.delay),
            Action::Drop => {}
            Action::Reply(payload) if request => self.replies.push(Item::Bytes(framed(&payload))),
            Action::Replace(payload) | Action::Reply(payload) => {
                queue.push(Item::Bytes(framed(&payload)), self.delay)
            }
            Action::Raw(bytes) => queue.push(Item::Bytes(bytes), self.delay),
            Action::Cut | Action::Reset => {
                let item = if matches!(action, Action::Cut) { Item::Cut } else { Item::Reset };
                if self.replies.is_empty() {
                    queue.push(item, self.delay);
                } else {
                    // The reply must arrive before the close, so nothing may close the link from this side.
                    self.replies.push(item);
                    queue.stalled = true;
                }
                self.ends = true;
            }
            Action::Stall => queue.stalled = true,
            Action::Delay(delay) => self.delay += delay,
            Action::Sequence(actions) => actions.into_iter().for_each(|action| self.queue(action, queue)),
        }
    }
}

fn send(
    mut sink: &TcpStream,
    mut bytes: &[u8],
    pace: Option<(usize, Duration)>,
    lane: &Lane,
) -> io::Result<()> {
    while !bytes.is_empty() && !lane.is_closed() {
        let written = match sink.write(&bytes[..bytes.len().min(pace.map_or(usize::MAX, |(size, _)| size))]) {
            Ok(written) => written,
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => 0,
            Err(error) => return Err(error),
        };
        bytes = &bytes[written..];
        if let Some((size, pause)) = pace {
            thread::sleep(pause.mul_f64(written as f64 / size as f64));
        }
    }
    Ok(())
}
