use futures_util::StreamExt;

use super::walk::children_first;
use super::{BulkOptions, Report, WalkOptions, is_about_one_node};
use crate::retry::retry_briefly;
use crate::{Acl, Client, ErrorKind, Result};

/// ACLs cannot be set in a multi, so they are pipelined.
const IN_FLIGHT: usize = 512;

impl Client {
    /// Sets the ACL of a node and all below it, and returns how many nodes that was. It changes all that
    /// it may, and then fails with the first node that it could not.
    ///
    /// Children go before their parent, so an ACL that shuts the caller out does not stop the work, and
    /// work that was cut short can be run again.
    pub async fn set_acl_tree(&self, path: &str, acl: &[Acl]) -> Result<u64> {
        self.set_acl_tree_with(path, acl, &BulkOptions::new()).await?.into_result()
    }

    /// Like [`set_acl_tree`](Self::set_acl_tree), with progress and a report of every node that failed.
    /// A node that could not be listed gets the ACL too, and is then tried again.
    pub async fn set_acl_tree_with(&self, path: &str, acl: &[Acl], options: &BulkOptions) -> Result<Report> {
        let mut report = Report::default();
        // Each subtree to go through, and whether its top has the ACL already.
        let mut roots = vec![(path.to_owned(), false)];
        while let Some((root, is_set)) = roots.pop() {
            let root = root.as_str();
            // Gives the path if the node was changed, and whether it could be listed.
            let change = |item: Result<String>| async move {
                let (path, is_listed) = match item {
                    Ok(path) => (path, true),
                    Err(error) => match error.path() {
                        Some(path) if error.kind() == ErrorKind::NoAuth && !(is_set && path == root) => {
                            (path.to_owned(), false)
                        }
                        _ => return Err(error),
                    },
                };
                if is_set && path == root {
                    return Ok(None);
                }
                retry_briefly(self, || self.set_acl(&path, acl)).await?;
                Ok(Some((path, is_listed)))
            };
            let mut results =
                children_first(self.walk(root, &WalkOptions::new())).map(change).buffered(IN_FLIGHT);
            while let Some(result) = results.next().await {
                match result {
                    Ok(None) => {}
                    Ok(Some((path, is_listed))) => {
                        report.done += 1;
                        roots.extend((!is_listed).then_some((path, true)));
                    }
                    Err(error) => match error.kind() {
                        ErrorKind::NoNode if error.path() != Some(path) => {}
                        ErrorKind::NoNode | ErrorKind::InvalidAcl | ErrorKind::InvalidPath => {
                            return Err(error);
                        }
                        _ if is_about_one_node(&error) => report.failures.push(error),
                        _ => return Err(error),
                    },
                }
                options.progress(&report);
            }
        }
        Ok(report)
    }
}
