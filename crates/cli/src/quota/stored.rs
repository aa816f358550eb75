//! The quotas in a server's files.

use std::str::FromStr;

use futures_util::TryStreamExt;
use znode_client::path;
use znode_transfer::Subtree;
use znode_transfer::source::{Reads, Visit};

use super::{Error, LIMITS, ParseError, Quota, ROOT, STATS};
use crate::error::Result;

/// The quotas on the top of `tree` and below it.
pub(crate) async fn list(tree: &Subtree) -> Result<Vec<Quota>> {
    let mut walk = tree.at(path::under_root(ROOT, tree.path())).walk(&Reads::new().data());
    let mut quotas = Vec::<Quota>::new();
    loop {
        let visit = match walk.try_next().await {
            Ok(Some(visit)) => visit,
            Err(error) if !error.is_no_node() => return Err(error.into()),
            _ => return Ok(quotas),
        };
        let subject = path::parent(&visit.path).and_then(|home| path::strip_root(home, ROOT)).unwrap_or("/");
        match (path::name(&visit.path), quotas.last_mut()) {
            (LIMITS, _) => {
                quotas.push(Quota { path: subject.to_owned(), limits: parse(&visit)?, usage: None })
            }
            (STATS, Some(quota)) if quota.path == subject => quota.usage = Some(parse(&visit)?),
            _ => {}
        }
    }
}

fn parse<T: FromStr<Err = ParseError>>(visit: &Visit) -> Result<T> {
    let data = visit.node.as_ref().map_or(&[][..], |node| &node.data);
    String::from_utf8_lossy(data)
        .parse()
        .map_err(|source| Error::Damaged { node: visit.path.clone(), source }.into())
}
