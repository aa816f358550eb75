//! Which session owns which nodes. Before 3.6, a log does not say what the end of a session takes.

use std::collections::{BTreeSet, HashMap};

use znode_proto::jute::Strings;

#[derive(Default)]
pub(crate) struct Ephemerals {
    by_session: BTreeSet<(i64, String)>,
    owners: HashMap<String, i64>,
}

impl Ephemerals {
    pub fn insert(&mut self, path: &str, session: i64) {
        self.remove(path);
        self.by_session.insert((session, path.to_owned()));
        self.owners.insert(path.to_owned(), session);
    }

    pub fn remove(&mut self, path: &str) {
        if let Some((path, session)) = self.owners.remove_entry(path) {
            self.by_session.remove(&(session, path));
        }
    }

    /// The nodes that go with `session`, sorted: those that its transaction lists, and any others that it owns.
    pub fn of_closed(&self, session: i64, listed: Option<&Strings>) -> BTreeSet<String> {
        let owned =
            self.by_session.range((session, String::new())..).take_while(|(owner, _)| *owner == session);
        let listed = listed.into_iter().flatten().map(str::to_owned);
        owned.map(|(_, path)| path.clone()).chain(listed).collect()
    }
}
