//! Which worker is meant to have which shard.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

/// It is stored as JSON.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(super) struct Plan {
    /// The names of their nodes, sorted.
    pub members: Vec<String>,
    /// For each shard, an index into `members`.
    pub owners: Vec<usize>,
}

impl Plan {
    pub fn shards_of<'a>(&'a self, member: &'a str) -> impl Iterator<Item = u32> + 'a {
        (0..)
            .zip(&self.owners)
            .filter(move |(_, owner)| self.members.get(**owner).is_some_and(|name| name == member))
            .map(|(shard, _)| shard)
    }

    /// The even plan for `members`, which are sorted and not none, that moves the fewest shards.
    pub fn next(&self, members: Vec<String>, shards: usize) -> Plan {
        let (mut held, mut free) = (vec![Vec::new(); members.len()], Vec::new());
        for shard in 0..shards {
            let owner = self.owners.get(shard).and_then(|owner| self.members.get(*owner));
            match owner.and_then(|name| members.binary_search(name).ok()) {
                Some(member) => held[member].push(shard),
                None => free.push(shard),
            }
        }
        // What does not divide evenly stays with those that have most.
        let mut by_load = Vec::from_iter(0..members.len());
        by_load.sort_by_key(|member| Reverse(held[*member].len()));
        let mut owners = vec![0; shards];
        for (rank, member) in by_load.into_iter().enumerate() {
            let (own, share) =
                (&mut held[member], shards / members.len() + usize::from(rank < shards % members.len()));
            free.extend(own.drain(share.min(own.len())..));
            own.extend(free.drain(free.len() - (share - own.len())..));
            own.iter().for_each(|shard| owners[*shard] = member);
        }
        Plan { members, owners }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn plans_are_even_and_move_only_the_shards_of_who_comes_or_goes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for shards in [1, 7, 64, 1000] {
            let mut members = BTreeSet::from(["stays".to_owned()]);
            let mut plan = Plan::default().next(members.iter().cloned().collect(), shards);
            for _ in 0..200 {
                let name = rng.u8(..12).to_string();
                if !members.remove(&name) {
                    members.insert(name.clone());
                }
                let next = plan.next(members.iter().cloned().collect(), shards);
                let loads = Vec::from_iter(members.iter().map(|member| next.shards_of(member).count()));
                assert!(
                    loads
                        .iter()
                        .all(|load| [shards / loads.len(), shards.div_ceil(loads.len())].contains(load))
                );
                for (old, new) in plan.owners.iter().zip(&next.owners) {
                    let (old, new) = (&plan.members[*old], &next.members[*new]);
                    assert!(old == new || *old == name || *new == name);
                }
                plan = next;
            }
        }
    }
}
