//! Several reads in one request, with the results that they would have had alone.

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

use super::is_about_one_node;
use crate::retry::retry_briefly;
use crate::{Children, Client, Error, ErrorKind, Read, ReadResult, Result};

/// The listings in one request, and those requests in flight.
const LISTINGS: usize = 128;
const REQUESTS: usize = 8;
/// A level of fewer nodes than this is listed before it is read, so that a tree of small levels makes
/// large sets. In a large set only the nodes are listed whose stats show children.
pub(crate) const LIST_AHEAD: usize = 2048;

/// The caller knows that the replies are small together.
pub(super) async fn read_merged(client: &Client, reads: &[Read<'_>]) -> Vec<Result<ReadResult>> {
    if reads.len() > 1 && client.merges_reads() {
        let own = |error: Error, read: &Read<'_>| error.of_call(read.op()).with_path(read.path());
        match retry_briefly(client, || client.multi_read(reads)).await {
            Ok(results) => {
                return results
                    .into_iter()
                    .zip(reads)
                    .map(|(result, read)| result.map_err(|e| own(e, read)))
                    .collect();
            }
            Err(error) if !is_about_one_node(&error) => {
                return reads.iter().map(|read| Err(own(error.clone(), read))).collect();
            }
            // The server is too old, or one read has failed them all.
            Err(_) => {}
        }
    }
    join_all(reads.iter().map(|read| read_alone(client, *read))).await
}

async fn read_alone(client: &Client, read: Read<'_>) -> Result<ReadResult> {
    match read {
        Read::Data(path) => {
            retry_briefly(client, || client.get(path)).await.map(|(data, stat)| ReadResult::Data(data, stat))
        }
        Read::Children(path) => {
            retry_briefly(client, || client.children(path)).await.map(ReadResult::Children)
        }
    }
}

/// Lists different nodes. Their listings are together smaller than what the server holds for those children anyway.
pub(crate) async fn list_many(client: &Client, paths: &[&str]) -> Vec<Result<Children>> {
    let reads = Vec::from_iter(paths.iter().map(|path| Read::Children(path)));
    let requests = Vec::from_iter(reads.chunks(LISTINGS).map(|reads| read_merged(client, reads)));
    let mut replies = stream::iter(requests).buffered(REQUESTS);
    let mut listings = Vec::with_capacity(paths.len());
    while let Some(results) = replies.next().await {
        listings.extend(results.into_iter().map(|result| match result? {
            ReadResult::Children(names) => Ok(names),
            ReadResult::Data(..) => Err(Error::new(ErrorKind::Protocol, "a listing gave data")),
        }));
        // The other requests would fail alike, one after another.
        if let Some(Err(error)) =
            listings.last().filter(|last| last.as_ref().is_err_and(|e| !is_about_one_node(e)))
        {
            let error = error.clone();
            listings.extend(paths[listings.len()..].iter().map(|path| Err(error.clone().with_path(*path))));
            break;
        }
    }
    listings
}
