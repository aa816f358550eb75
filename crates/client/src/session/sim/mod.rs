//! Runs the session core against a model ensemble on a virtual clock, under random schedules of calls,
//! cancellations and faults.

mod lease;
mod model;
mod quorum;
mod users;
mod world;

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::model::{PATHS, Release, TIMEOUT};
use self::users::{Ask, Users};
use self::world::{Health, World};
use super::{Command, WatchKind};
use crate::State;

#[derive(Clone, Debug)]
enum Step {
    Call(Ask, usize, Option<u16>),
    Cancel(usize),
    ReadStreams,
    /// Another client writes to a node, or deletes it.
    Write(usize, bool),
    CatchUp(usize),
    Send(usize),
    Serve(usize),
    Deliver(usize),
    Settle,
    Cut,
    /// A write of which only the first event gets through before a cut.
    CutInChange(usize, bool),
    Become(usize, Health),
    /// Milliseconds, and whether the network moves bytes meanwhile.
    Advance(u16, bool),
}

/// Decodes a step from random bytes, which is far quicker than a strategy for each kind.
fn step([kind, a, b, c]: [u8; 4]) -> Step {
    use WatchKind::{Child, Data, Exist, Persistent, Recursive};
    let (a, b, c) = (usize::from(a), usize::from(b), usize::from(c));
    let node = a % PATHS.len();
    let timeout = (c < 40).then_some(c as u16 * 100);
    let amount = if b < 128 { usize::MAX } else { a % 64 + 1 };
    match kind % 64 {
        0..=7 => Step::Call(Ask::Get, node, timeout),
        8..=12 => Step::Call(Ask::Set, node, timeout),
        13..=21 => Step::Call(Ask::Watch([Data, Exist, Child, Persistent, Recursive][b % 5]), node, timeout),
        22..=24 => Step::Cancel(a % 6),
        25 => Step::ReadStreams,
        26..=32 => Step::Write(node, b < 100),
        33..=35 => Step::CatchUp(a % 3),
        36..=40 => Step::Send(amount),
        41..=44 => Step::Serve(a % 3 + 1),
        45..=48 => Step::Deliver(amount),
        49..=53 => Step::Settle,
        54 | 55 => Step::Cut,
        56 => Step::CutInChange(node, b < 200),
        57 => {
            Step::Become(a % 3, [Health::Up, Health::Refusing, Health::Silent, Health::Unresolvable][b % 4])
        }
        58..=62 => Step::Advance(60, b < 128),
        _ => Step::Advance(c as u16 * 40, b < 128),
    }
}

fn run(steps: &[Step], releases: [Release; 3], renew: bool, seed: u64) {
    let mut world = World::new(releases, renew, seed);
    if seed.is_multiple_of(2) {
        world.hold();
    }
    let mut users = Users::default();
    for step in steps {
        match *step {
            Step::Call(ask, node, timeout) => {
                users.call(&mut world, ask, node, timeout.map(|millis| Duration::from_millis(millis.into())));
            }
            Step::Cancel(back) => users.cancel(&mut world, back),
            Step::ReadStreams => users.read_streams(&world),
            Step::Write(node, delete) => world.model.write(node, delete, None),
            Step::CatchUp(server) => world.model.catch_up(server),
            Step::Send(limit) => _ = world.send(limit),
            Step::Serve(limit) => _ = world.serve(limit),
            Step::Deliver(limit) => _ = world.deliver(limit),
            Step::Settle => world.settle(),
            Step::Cut => world.cut(),
            Step::CutInChange(node, delete) => {
                world.settle();
                users.observe(&world);
                world.model.write(node, delete, None);
                (0..3).for_each(|server| world.model.catch_up(server));
                // The length, the header, the kind, the state and the path.
                world.deliver(4 + 16 + 8 + 4 + PATHS[node].len());
                world.cut();
            }
            Step::Become(server, health) => world.health[server] = health,
            Step::Advance(millis, flowing) => world.advance(Duration::from_millis(millis.into()), flowing),
        }
        users.observe(&world);
        world.check_lease();
        let status = world.state_cell.status(world.now);
        if status.state == State::Connected {
            assert!(
                world.model.quorum.sessions[status.session_id as usize - 1].is_some(),
                "connected in a dead session"
            );
        }
    }
    heal_and_check(world, users, renew);
}

fn heal_and_check(mut world: World, mut users: Users, renew: bool) {
    world.health = [Health::Up; 3];
    (0..3).for_each(|server| world.model.catch_up(server));
    world.advance(TIMEOUT, true);
    users.observe(&world);
    users.read_streams(&world);

    // A last change to every node, which every surviving watcher must hear before the reply that shows it.
    let before = world.model.log.len() - 1;
    for node in 0..PATHS.len() {
        users.call(&mut world, Ask::Set, node, None);
    }
    world.settle();
    users.observe(&world);
    users.read_streams(&world);
    assert!(users.live_streams_heard().all(|heard| heard > Some(before)), "a stream went deaf");
    users.check_history(&world.model);
    let state = world.state_cell.status(world.now).state;
    assert!(state == State::Connected || (!renew && state.is_ended()), "{state:?}");

    users.cancel_all(&mut world);
    world.settle();
    let session = &world.session;
    assert_eq!(
        (session.registry.len(), session.queue.calls.len(), session.in_flight()),
        (0, 0, 0),
        "the client leaks"
    );
    if let Some(connection) = world.link.map(|link| &world.model.connections[link]) {
        let can_remove = world.model.releases[connection.server] != Release::Old;
        assert!(!(can_remove && connection.has_watches()), "the server's watches leak");
    }

    let id = world.state_cell.status(world.now).session_id;
    world.session.command(Command::Leave { keep_session: false, done: None }, world.now);
    world.settle();
    assert!(
        world.session.is_ended()
            && (state.is_ended() || world.model.quorum.sessions[id as usize - 1].is_none())
    );
}

fn releases() -> impl Strategy<Value = [Release; 3]> {
    use Release::{Current, Old, Overwriting};
    prop::sample::select(
        &[[Current; 3], [Overwriting; 3], [Overwriting; 3], [Old; 3], [Old, Overwriting, Current]][..],
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 10_000,
        rng_seed: RngSeed::Fixed(2181),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_schedule_keeps_the_promises(
        steps in prop::collection::vec(any::<u32>().prop_map(|bits| step(bits.to_be_bytes())), 0..70),
        releases in releases(),
        renew: bool,
        seed: u8,
    ) {
        run(&steps, releases, renew, seed.into());
    }
}

fn server_in_use(world: &World) -> usize {
    world.member().unwrap()
}

#[test]
fn one_bad_host_never_costs_the_session() {
    let faults = [Health::Refusing, Health::Silent, Health::Unresolvable];
    for (seed, (bad, health)) in
        (0..3).flat_map(|bad| faults.map(|health| (bad, health))).cycle().take(180).enumerate()
    {
        let mut world = World::new([Release::Current; 3], false, seed as u64);
        world.advance(Duration::from_millis(seed as u64 * 17), true);
        world.health[bad] = health;
        // A silent server keeps its connections open, so the client has to notice by itself.
        if health != Health::Silent || bad != server_in_use(&world) {
            world.cut();
        }
        world.advance(TIMEOUT * 3, true);
        assert_eq!(
            (world.state_cell.status(world.now).state, world.model.quorum.sessions.len()),
            (State::Connected, 1)
        );
    }
}

#[test]
fn with_no_server_expiry_is_presumed_after_the_timeout_and_attempts_stay_few() {
    let mut world = World::new([Release::Current; 3], false, 1);
    world.health = [Health::Refusing; 3];
    world.cut();
    world.advance(TIMEOUT, true);
    assert_eq!(world.state_cell.status(world.now).state, State::Disconnected);
    world.advance(TIMEOUT, true);
    assert_eq!(world.state_cell.status(world.now).state, State::Expired { presumed: true });
    assert!((30..120).contains(&world.attempts), "{} attempts", world.attempts);
}

#[test]
fn a_renewing_client_outlasts_a_day_with_no_server_and_no_call_waits_for_it() {
    let mut world = World::new([Release::Current; 3], true, 1);
    let mut users = Users::default();
    world.health = [Health::Refusing; 3];
    world.cut();
    world.advance(Duration::from_secs(86_400), false);
    users.call(&mut world, Ask::Set, 0, None);
    world.advance(TIMEOUT * 2, true);
    users.observe(&world);
    users.check_history(&world.model);
    heal_and_check(world, users, true);
}

#[test]
fn events_alone_do_not_keep_a_session_looking_alive() {
    let mut world = World::new([Release::Current; 3], false, 1);
    let mut users = Users::default();
    users.call(&mut world, Ask::Watch(WatchKind::Persistent), 0, None);
    world.settle();
    // Nothing reaches the server any more, while its events keep arriving.
    for _ in 0..5 {
        world.model.write(0, false, None);
        world.model.catch_up(server_in_use(&world));
        assert!(world.deliver(usize::MAX));
        world.advance(TIMEOUT / 7, false);
    }
    assert_eq!(world.state_cell.status(world.now).state, State::Disconnected);
}

#[test]
fn abandoned_calls_do_not_pile_up_in_an_outage() {
    let mut world = World::new([Release::Current; 3], false, 1);
    world.health = [Health::Refusing; 3];
    world.cut();
    for _ in 0..20_000 {
        Users::default().call(&mut world, Ask::Set, 0, None);
    }
    assert!(world.session.queue.calls.len() <= 1024);
}
