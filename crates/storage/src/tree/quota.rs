//! The usage of quotas, which no log records.

use znode_proto::path;

use super::Tree;

const QUOTAS: &str = "/zookeeper/quota";
const USAGE: &str = "zookeeper_stats";

impl Tree {
    /// Counts it anew, as a server does when it loads.
    pub(crate) fn count_quotas(&mut self) {
        let mut counters = Vec::new();
        if let Some(top) = self.get(QUOTAS) {
            top.walk(QUOTAS, |path, _, _| {
                if path::name(path) == USAGE {
                    counters.push(path.to_owned());
                }
                true
            });
        }
        for counter in counters {
            let subject =
                path::parent(&counter).and_then(|home| path::strip_root(home, QUOTAS)).unwrap_or("/");
            let (mut count, mut bytes) = (0u64, 0);
            if let Some(top) = self.get(subject) {
                top.walk(subject, |_, _, node| {
                    count += 1;
                    bytes += node.data().map_or(0, <[u8]>::len);
                    true
                });
            }
            if let Some(id) = self.find(&counter) {
                self.slots[id as usize].data =
                    Some(format!("count={count},bytes={bytes}").into_bytes().into());
            }
        }
    }
}
