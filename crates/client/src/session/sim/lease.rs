//! A holder's lease, while the links between the members fail.
//!
//! [`World::advance`] checks the lease against the leader's own clock of the session.

use std::time::Duration;

use super::model::{Release, TIMEOUT};
use super::quorum::Cut;
use super::users::{Ask, Users};
use super::world::{Health, World};
use crate::session::Command;

const BOTH_WAYS: Cut = Cut { to_leader: true, to_follower: true };

fn holding(seed: u64) -> World {
    let mut world = World::new([Release::Current; 3], false, seed);
    world.hold();
    world
}

/// Holders on a follower or on the leader, at many points between two heartbeats and two of the leader's pings.
fn holders(on_leader: bool) -> impl Iterator<Item = World> {
    let worlds = (0..300).map(|seed| {
        let mut world = holding(seed);
        world.advance(Duration::from_millis(seed * 37), true);
        // This shifts the heartbeats against the pings.
        world.cut();
        world.advance(TIMEOUT + Duration::from_millis(seed * 13), true);
        world
    });
    worlds.filter(move |world| (world.member() == Some(world.model.quorum.leader)) == on_leader)
}

fn assert_holds_in_its_first_session(world: &World) {
    assert!(world.held_until().is_some(), "it is in doubt, and {:?}", world.state_cell.status(world.now));
    assert_eq!(world.model.quorum.sessions.len(), 1);
}

#[test]
fn a_holder_on_a_follower_that_freezes_is_in_doubt_in_time() {
    for mut world in holders(false) {
        let member = world.member().unwrap();
        world.health[member] = Health::Silent;
        world.model.quorum.cut(member, BOTH_WAYS, world.now);
        world.advance(TIMEOUT * 2, true);
    }
}

#[test]
fn a_holder_on_a_follower_that_loses_the_leader_is_in_doubt_in_time_and_moves() {
    for (to_leader, to_follower) in [(true, false), (false, true), (true, true)] {
        for mut world in holders(false) {
            world.model.quorum.cut(world.member().unwrap(), Cut { to_leader, to_follower }, world.now);
            let mut users = Users::default();
            for _ in 0..20 {
                // Reads and pings are answered, so they would not tell.
                users.call(&mut world, Ask::Get, 0, None);
                world.advance(TIMEOUT / 10, true);
            }
            assert_holds_in_its_first_session(&world);
        }
    }
}

#[test]
fn a_holder_on_a_deposed_leader_is_in_doubt_in_time() {
    for mut world in holders(true) {
        world.model.depose_leader(world.now);
        world.advance(TIMEOUT * 2, true);
    }
}

#[test]
fn no_run_of_faults_makes_a_lease_false() {
    let mut held = 0;
    for seed in 0..4000 {
        let (mut world, mut users, mut rng) =
            (holding(seed), Users::default(), fastrand::Rng::with_seed(seed));
        for _ in 0..40 {
            let member = world.member().unwrap_or(0);
            match rng.u8(..12) {
                0..=3 => {
                    let cut = Cut { to_leader: rng.bool(), to_follower: rng.bool() };
                    world.model.quorum.cut(member, cut, world.now);
                }
                4 if world.model.quorum.deposed.is_none() => world.model.depose_leader(world.now),
                4..=6 => world.model.reunite(world.now),
                7 => world.cut(),
                8 => users.call(&mut world, Ask::Get, 0, None),
                9 => users.call(&mut world, Ask::Set, 0, None),
                _ => {}
            }
            world.advance((TIMEOUT / 5).mul_f64(rng.f64()), rng.u8(..5) > 0);
            held += usize::from(world.held_until().is_some());
        }
    }
    assert!(held > 40_000, "a lease that is seldom valid shows little: {held}");
}

fn transactions_in(world: &mut World, time: Duration) -> usize {
    let before = world.model.log.len();
    for _ in 0..time.as_millis() / 50 {
        world.advance(Duration::from_millis(50), true);
        assert!(!world.session.has_holders() || world.held_until().is_some(), "a holder is in doubt");
    }
    world.model.log.len() - before
}

#[test]
fn only_a_holder_pays_and_its_lease_is_valid_from_the_start_without_a_break() {
    for seed in 0..60 {
        let mut world = World::new([Release::Current; 3], false, seed);
        assert_eq!(transactions_in(&mut world, Duration::from_millis(seed * 250)), 0);
        world.hold();
        world.settle();
        assert_holds_in_its_first_session(&world);
        let paid = transactions_in(&mut world, TIMEOUT * 10);
        assert!((60..=100).contains(&paid), "{paid} transactions");
        world.session.command(Command::DropLease(1), world.now);
        assert_eq!(transactions_in(&mut world, TIMEOUT * 2), 0);
    }
}
