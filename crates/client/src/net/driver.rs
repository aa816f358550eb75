//! The one task that does a session's I/O.

use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::Sleep;

use super::connector::{Connector, Socket, describe};
use super::writable;
use crate::error::{ErrorKind, Fault};
use crate::sasl::{Exchange, Mechanism, SaslError};
use crate::session::{Action, Command, Session};
use crate::shared::Shared;
use crate::{Host, State};

/// Rounds of work before the task lets others run.
const ROUNDS_PER_POLL: usize = 16;

/// The longest sleep while a lease is held. Timers stand still in a suspend, and its holders must hear soon after.
const HOLDERS_SLEEP: Duration = Duration::from_millis(100);

type SaslStep = Result<(Box<dyn Exchange>, Option<Vec<u8>>), SaslError>;

/// A connection or an attempt at one. Replacing it frees all that it holds.
enum Link {
    None,
    Resolving(BoxFuture<'static, Result<Vec<SocketAddr>, String>>),
    Dialing(BoxFuture<'static, Result<Box<dyn Socket>, String>>),
    Open(Connection),
}

struct Connection {
    socket: Box<dyn Socket>,
    needs_flush: bool,
    exchange: Option<Box<dyn Exchange>>,
    sasl_step: Option<JoinHandle<SaslStep>>,
    seeking: Option<BoxFuture<'static, Host>>,
}

pub(crate) struct Driver {
    session: Session,
    shared: Arc<Shared>,
    connector: Connector,
    mechanism: Option<Arc<dyn Mechanism>>,
    link: Link,
    commands: Vec<Command>,
    timer: Pin<Box<Sleep>>,
    /// How many of the callers that were last answered have not yet called again.
    expected: usize,
}

impl Driver {
    pub fn new(
        session: Session,
        shared: Arc<Shared>,
        connector: Connector,
        mechanism: Option<Arc<dyn Mechanism>>,
    ) -> Self {
        let timer = Box::pin(tokio::time::sleep_until(tokio::time::Instant::now()));
        Driver {
            session,
            shared,
            connector,
            mechanism,
            link: Link::None,
            commands: Vec::new(),
            timer,
            expected: 0,
        }
    }

    /// Carries out the session's actions, and returns whether there were any.
    fn act(&mut self) -> bool {
        let mut acted = false;
        while let Some(action) = self.session.next_action() {
            acted = true;
            match (action, &mut self.link) {
                (Action::HangUp, link) => *link = Link::None,
                (Action::Resolve(host), link) => {
                    *link = Link::Resolving(self.connector.clone().resolve(host).boxed())
                }
                (Action::Dial(target), link) => {
                    *link = Link::Dialing(self.connector.clone().dial(target).boxed())
                }
                (Action::SaslStart(host), Link::Open(connection)) => {
                    connection.sasl_step = self.mechanism.clone().map(|mechanism| {
                        spawn_blocking(move || {
                            mechanism.start(host.name()).map(|(new, token)| (new, Some(token)))
                        })
                    });
                }
                (Action::SaslStep(token), Link::Open(connection)) => {
                    connection.sasl_step = connection.exchange.take().map(|mut exchange| {
                        spawn_blocking(move || exchange.step(token.as_deref()).map(|token| (exchange, token)))
                    });
                }
                (Action::SeekWritable(hosts), Link::Open(connection)) => {
                    connection.seeking = Some(writable::seek(self.connector.clone(), hosts).boxed());
                }
                _ => {}
            }
        }
        acted
    }

    /// Gives the session whatever has come in.
    fn poll_input(&mut self, cx: &mut Context<'_>, now: Instant) -> Poll<Input> {
        let session = &mut self.session;
        match &mut self.link {
            Link::None => return Poll::Pending,
            Link::Resolving(lookup) => session.resolved(std::task::ready!(lookup.poll_unpin(cx)), now),
            Link::Dialing(dial) => match std::task::ready!(dial.poll_unpin(cx)) {
                Ok(socket) => {
                    let connection = Connection {
                        socket,
                        needs_flush: false,
                        exchange: None,
                        sasl_step: None,
                        seeking: None,
                    };
                    self.link = Link::Open(connection);
                    session.dialed(now);
                }
                Err(cause) => session.link_failed(cause, now),
            },
            Link::Open(connection) => return connection.poll_input(session, cx, now),
        }
        Poll::Ready(Input::Some)
    }

    /// Sleeps until the session's deadline. The timer is moved only to an earlier time: traffic pushes
    /// the deadline on all the time, and an early wake-up costs less than keeping up with that.
    fn poll_timer(&mut self, cx: &mut Context<'_>, now: Instant) -> Poll<()> {
        let Some(deadline) = self.session.deadline() else { return Poll::Pending };
        if deadline <= now {
            self.session.tick(now);
            return Poll::Ready(());
        }
        let deadline = if self.session.has_holders() { deadline.min(now + HOLDERS_SLEEP) } else { deadline };
        let deadline = crate::clock::to_timer(deadline);
        if self.timer.is_elapsed() || deadline < self.timer.deadline() {
            self.timer.as_mut().reset(deadline);
        }
        self.timer.as_mut().poll(cx)
    }
}

enum Input {
    Some,
    /// The read filled its buffer, so more is likely waiting.
    Full,
}

impl Connection {
    fn poll_input(&mut self, session: &mut Session, cx: &mut Context<'_>, now: Instant) -> Poll<Input> {
        if let Some(Poll::Ready(step)) = self.sasl_step.as_mut().map(|step| step.poll_unpin(cx)) {
            self.sasl_step = None;
            let step = step.unwrap_or_else(|_| Err(SaslError::Refused("the SASL mechanism panicked".into())));
            let token = step.map(|(exchange, token)| {
                self.exchange = Some(exchange);
                token
            });
            session.sasl_stepped(token, now);
            return Poll::Ready(Input::Some);
        }
        if let Some(Poll::Ready(host)) = self.seeking.as_mut().map(|seek| seek.poll_unpin(cx)) {
            self.seeking = None;
            session.found_writable(&host);
            return Poll::Ready(Input::Some);
        }
        let buffer = session.input();
        let room = buffer.capacity() - buffer.len();
        let read = std::task::ready!(pin!(self.socket.read_buf(buffer)).poll(cx));
        match read {
            Ok(0) => session.link_closed(now),
            Ok(count) => {
                // The lease needs a time that is not before the read, however long this thread was paused.
                session.received(count, crate::clock::now());
                return Poll::Ready(if count == room { Input::Full } else { Input::Some });
            }
            Err(error) => report(session, &error, now),
        }
        Poll::Ready(Input::Some)
    }

    /// Writes what the session has to send, and returns whether anything happened.
    fn poll_output(&mut self, session: &mut Session, cx: &mut Context<'_>, now: Instant) -> bool {
        let output = session.output(now);
        let socket = Pin::new(&mut self.socket);
        let result = if !output.is_empty() {
            socket.poll_write(cx, output).map(|written| match written? {
                0 => Err(io::ErrorKind::WriteZero.into()),
                count => {
                    self.needs_flush = true;
                    session.wrote(count);
                    Ok(())
                }
            })
        } else if self.needs_flush {
            let flushed = socket.poll_flush(cx);
            self.needs_flush = flushed.is_pending();
            if matches!(flushed, Poll::Ready(Ok(()))) {
                return false;
            }
            flushed
        } else {
            return false;
        };
        if let Poll::Ready(Err(error)) = &result {
            report(session, error, now);
        }
        result.is_ready()
    }
}

fn report(session: &mut Session, error: &io::Error, now: Instant) {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    match error.kind() {
        BrokenPipe | ConnectionReset | UnexpectedEof => session.link_closed(now),
        _ => session.link_failed(describe(error), now),
    }
}

impl Future for Driver {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = &mut *self;
        for _ in 0..ROUNDS_PER_POLL {
            let now = crate::clock::now();
            this.act();
            if this.session.is_ended() {
                return Poll::Ready(());
            }
            let in_flight = this.session.in_flight();
            let input = this.poll_input(cx, now);
            let answered = in_flight.saturating_sub(this.session.in_flight());
            if this.act() {
                continue;
            }

            this.shared.inbox.take(&mut this.commands, cx.waker());
            let arrived = this.commands.len();
            this.commands.drain(..).for_each(|command| this.session.command(command, now));
            // Callers that were just answered are likely to call again. Letting them run first, at no
            // cost in time, gets all their requests into one write.
            this.expected = this.expected.saturating_sub(arrived) + answered;
            if answered == 0 && arrived > 0 && std::mem::take(&mut this.expected) > 0 {
                break;
            }

            let mut is_busy = this.act() | input.is_ready();
            if let Link::Open(connection) = &mut this.link {
                is_busy |= connection.poll_output(&mut this.session, cx, now);
            }
            is_busy |= this.act();
            is_busy |= this.poll_timer(cx, now).is_ready();
            this.session.update_gauges();
            // Callers free the read buffers as they run, which lets those be used again.
            if matches!(input, Poll::Ready(Input::Full)) && answered > 0 {
                break;
            }
            if !is_busy {
                return Poll::Pending;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// However the task ends, with its runtime for one, everyone who waits gets an answer.
impl Drop for Driver {
    fn drop(&mut self) {
        let fault = Fault::unsent(ErrorKind::Closed, "its tokio runtime has shut down");
        self.session.end(State::Closed, fault);
        let now = crate::clock::now();
        self.shared.inbox.close().into_iter().for_each(|command| self.session.command(command, now));
    }
}
