use super::support::none_if;
use crate::retry::Backoff;
use crate::{Client, CreateOptions, Data, ErrorKind, Result, ToData};

/// Changes a node's data by compare-and-set, and returns the data that it then has.
///
/// `change` gets the data, or `None` if the node is missing, and returns the new data, or `None` to
/// leave things as they are. It is called again whenever another writer got in between. A missing node
/// is made persistent, with the ACL of the client's [policy](crate::AclPolicy), and so are
/// [its parents](Client::ensure_parents).
///
/// A write whose reply is lost is not repeated: the error's [outcome](crate::Error::outcome) is unknown.
/// The server compares versions only, so a node that is deleted and made again between the read and the
/// write can pass for the old one.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// znode_client::recipes::update(&client, "/hosts", |old| {
///     Ok(Some([old.map_or(&[][..], |data| data), b"host-7\n"].concat()))
/// })
/// .await?;
/// # Ok(()) }
/// ```
pub async fn update<D: ToData>(
    client: &Client,
    path: &str,
    change: impl FnMut(Option<&Data>) -> Result<Option<D>>,
) -> Result<Option<Data>> {
    update_with(client, path, &CreateOptions::persistent(), change).await
}

pub(super) async fn update_with<D: ToData>(
    client: &Client,
    node: &str,
    create: &CreateOptions,
    mut change: impl FnMut(Option<&Data>) -> Result<Option<D>>,
) -> Result<Option<Data>> {
    let mut backoff = Backoff::default();
    loop {
        let old = none_if(ErrorKind::NoNode, client.get(node).await)?;
        let Some(new) = change(old.as_ref().map(|(data, _)| data))?.map(Data::copy_of) else {
            return Ok(old.map(|(data, _)| data));
        };
        let written = match &old {
            Some((_, stat)) => client.set_if(node, &new, stat.version).await.map(drop),
            None => client.create_with_parents(node, &new, create).await.map(drop),
        };
        let Err(error) = written else { return Ok(Some(new)) };
        match error.kind() {
            ErrorKind::NoNode if old.is_some() => {}
            ErrorKind::BadVersion | ErrorKind::NodeExists | ErrorKind::Throttled => {}
            _ => return Err(error),
        }
        backoff.wait(client).await;
    }
}
