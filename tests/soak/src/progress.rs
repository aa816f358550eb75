//! How much of the work succeeded. A history in which nothing did breaks no promise.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::history::{Entry, Fate, successions};
use crate::round::LOCKS;
use crate::work::LAST;

/// The successes of a whole run. Faults may leave a single round with none.
#[derive(Default)]
pub struct Progress {
    successes: HashMap<&'static str, usize>,
    /// From the end of each term that was lost to the start of the next.
    margins: Vec<Duration>,
}

impl Progress {
    pub fn add(&mut self, history: &[Entry]) {
        for entry in history {
            let kind = match entry {
                Entry::Append { fate: Fate::Applied, .. } => "append",
                Entry::Swap { fate: Fate::Applied, .. } => "swap",
                Entry::Read { .. } => "read",
                Entry::Heard { name: Some(name), .. } if !name.starts_with(LAST) => "event",
                Entry::Worked { lock, .. } => lock,
                _ => continue,
            };
            *self.successes.entry(kind).or_default() += 1;
        }
        let lost = successions(history).into_iter().filter(|(_, before, _)| before.was_lost);
        self.margins.extend(lost.map(|(_, before, next)| next.from.saturating_sub(before.to)));
    }

    /// How many lost terms had a successor, and the least time between the two.
    pub fn lost_terms(&self) -> Option<(usize, Duration)> {
        Some((self.margins.len(), *self.margins.iter().min()?))
    }

    /// Each kind of work must have succeeded as often as there were rounds.
    pub fn check(&self, rounds: usize) -> Result<()> {
        for kind in ["append", "swap", "read", "event"].into_iter().chain(LOCKS) {
            let count = self.successes.get(kind).copied().unwrap_or(0);
            ensure!(
                count >= rounds,
                "too little progress: {kind} succeeded {count} times in {rounds} rounds"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_work_must_succeed() {
        let term = "1 0 0 false".parse().unwrap();
        let successes = [
            Entry::Append { id: "a-".into(), nodes: 1, fate: Fate::Applied },
            Entry::Swap { from: 0, fate: Fate::Applied },
            Entry::Read { client: 0, version: 1 },
            Entry::Heard { client: 0, name: Some("a-0".into()) },
            Entry::Worked { lock: LOCKS[0], term },
            Entry::Worked { lock: LOCKS[1], term },
            Entry::Worked { lock: LOCKS[2], term },
        ];
        for missing in 0..successes.len() {
            let mut progress = Progress::default();
            progress.add(&[
                Entry::Append { id: "b-".into(), nodes: 1, fate: Fate::Unknown },
                Entry::Swap { from: 0, fate: Fate::NotApplied },
                Entry::Heard { client: 0, name: Some(format!("{LAST}1")) },
            ]);
            progress.add(&[&successes[..missing], &successes[missing + 1..]].concat());
            assert!(progress.check(1).is_err(), "{missing}");
            progress.add(&successes[missing..=missing]);
            assert!(progress.check(1).is_ok() && progress.check(2).is_err());
        }
    }
}
