//! Feeds a busy session arbitrary bytes, for a property test and for the fuzzer.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot::{self, error::TryRecvError};
use znode_proto::records::{ConnectResponse, ReadRequest, ReplyHeader};
use znode_proto::{ErrorCode, OpCode, frame, jute, xid};

use super::{Action, Call, Command, Config, Reply, Role, Session, Sink, Subscription, WatchKind};
use crate::Host;
use crate::event::EventQueue;
use crate::state::StateCell;

const REPLY_LIMIT: usize = 64 << 20;

/// Plays `script` as a server, and panics if the session panics, spins or leaves a call unanswered.
///
/// The script is a row of pieces: a kind, a length and that many bytes. Besides raw bytes, there are kinds
/// that supply a valid handshake or header, so that random input gets past those.
pub fn feed_session(mut script: &[u8]) {
    let mut now = Instant::now();
    let first = script.first().copied().unwrap_or(0);
    let config = Config {
        renew: first & 16 != 0,
        allow_read_only: true,
        max_reply: if first & 32 == 0 { REPLY_LIMIT } else { 1024 },
        ..Config::default()
    };
    let state_cell = Arc::new(StateCell::new(now));
    let mut session =
        Session::new(config, vec![Host::new("peer", 1)], state_cell, oneshot::channel().0, 0, now);
    let (mut replies, mut watches) = (Vec::new(), Vec::new());
    while let [kind, len, rest @ ..] = script {
        let (piece, rest) = rest.split_at(rest.len().min(usize::from(*len)));
        script = rest;
        if !run(&mut session, now, true) {
            break;
        }
        let oldest = session.pipeline.oldest().map_or(session.pipeline.last_xid, |flight| flight.xid);
        let header = |xid, error| ReplyHeader { xid, zxid: i64::from(*kind as i8) << (len % 57), error };
        let mut bytes = Vec::new();
        _ = match kind % 16 {
            0 | 1 => {
                let greeting =
                    ConnectResponse { protocol_version: 0, timeout: 4000, session_id: 1, password: None };
                frame::write(&mut bytes, &greeting, &(kind & 64 != 0))
            }
            2..=5 => frame::write(&mut bytes, &header(oldest, ErrorCode::OK), &frame::Raw(piece)),
            6 => frame::write(&mut bytes, &header(oldest, ErrorCode(-i32::from(*len))), &()),
            7 => frame::write(&mut bytes, &header(xid::EVENT, ErrorCode::OK), &frame::Raw(piece)),
            8 => frame::write(&mut bytes, &(), &frame::Raw(piece)),
            9 => {
                bytes.extend(piece);
                Ok(())
            }
            10 => {
                now += Duration::from_millis(u64::from(*len) * 20);
                Ok(())
            }
            _ => {
                replies.extend(
                    piece.iter().take(8).map(|choice| call(&mut session, *choice, &mut watches, now)),
                );
                Ok(())
            }
        };
        for part in bytes.chunks(usize::from(kind / 16) * 8 + 1) {
            if !session.actions.is_empty()
                || matches!(session.phase, super::Phase::Waiting(_) | super::Phase::Ended)
            {
                break;
            }
            let input = session.input();
            assert!(input.capacity() <= REPLY_LIMIT + (1 << 20), "the read buffer is over its limit");
            input.extend_from_slice(part);
            session.received(part.len(), now);
        }
    }

    // The peer falls silent for good. However long a timeout it granted, a close must not wait for that.
    session.command(Command::Leave { keep_session: false, done: None }, now);
    for _ in 0..10_000 {
        run(&mut session, now, false);
        let Some(deadline) = session.deadline() else { break };
        now = deadline;
    }
    assert!(session.is_ended(), "the session hangs");
    for mut reply in replies {
        assert!(
            !matches!(reply.try_recv(), Err(TryRecvError::Empty | TryRecvError::Closed)),
            "a call has no answer"
        );
    }
}

/// Carries out what is due, and returns whether the session goes on.
fn run(session: &mut Session, now: Instant, connects: bool) -> bool {
    for _ in 0..1000 {
        match session.next_action() {
            Some(Action::Resolve(_)) => {
                session.resolved(Ok(vec![SocketAddr::from(([127, 0, 0, 1], 1))]), now)
            }
            Some(Action::Dial(_)) if connects => session.dialed(now),
            Some(_) => {}
            None if session.deadline().is_some_and(|deadline| deadline <= now) => session.tick(now),
            None => match session.output(now).len() {
                0 if session.actions.is_empty() => return !session.is_ended(),
                count => session.wrote(count),
            },
        }
    }
    panic!("the session spins");
}

fn call(
    session: &mut Session,
    choice: u8,
    watches: &mut Vec<Box<dyn Send>>,
    now: Instant,
) -> oneshot::Receiver<Reply> {
    let path = ["/", "/a", "/a/b"][usize::from(choice / 16 % 3)];
    let watching = |kind, sink| Role::Watching(Box::new(Subscription { path: path.into(), kind, sink }));
    let stream = || Sink::Stream { queue: Arc::new(EventQueue::new(4)), renews: true };
    let mut once = || {
        let (sender, receiver) = oneshot::channel();
        watches.push(Box::new(receiver));
        Sink::Once(sender)
    };
    let (op, role) = match choice % 16 {
        0 => (OpCode::EXISTS, watching(WatchKind::Data, once())),
        1 => (OpCode::GET_CHILDREN2, watching(WatchKind::Child, once())),
        2 => (OpCode::ADD_WATCH, watching(WatchKind::Persistent, stream())),
        3 => (OpCode::ADD_WATCH, watching(WatchKind::Recursive, stream())),
        4 => (OpCode::AUTH, Role::Plain),
        5 => (OpCode::WHO_AM_I, Role::Plain),
        6 | 7 => (OpCode::SET_DATA, Role::Plain),
        8 | 9 => (OpCode::GET_CHILDREN, Role::Plain),
        _ => (OpCode::GET_DATA, Role::Plain),
    };
    let body = jute::to_vec(&ReadRequest { path, watch: false }).unwrap_or_default();
    let (reply, answer) = oneshot::channel();
    session.command(Command::Call(Call { reply: Some(reply), ..Call::new(op, body.into(), role) }), now);
    answer
}

#[test]
fn whatever_a_peer_sends_there_is_no_panic_and_no_hang() {
    let mut rng = fastrand::Rng::with_seed(2181);
    for _ in 0..3000 {
        // A handshake and the probe's answer, most of the time.
        let mut script = if rng.u8(..) < 230 { vec![rng.u8(..) & 0x70, 0, 2, 0] } else { Vec::new() };
        for _ in 0..rng.usize(..30) {
            let len = rng.u8(..) >> rng.u8(..6);
            script.extend([rng.u8(..), len]);
            // Lengths and codes are mostly small, so most bytes of a real frame are zero.
            script.extend((0..len).map(|_| [0, 0, 0, 255, rng.u8(..16), rng.u8(..)][rng.usize(..6)]));
        }
        feed_session(&script);
    }
}
