//! What the tests have in common.

use std::time::Duration;

use znode_client::tree::BulkOptions;
use znode_client::{Builder, Client, CreateOptions, State};
use znode_harness::{Action, PATIENCE, Proxy, Server, eventually, unblock};

/// The session timeout of [`builder`]. A test that must see it pass [`skip`]s time: load could use up a
/// short one.
pub const SESSION: Duration = Duration::from_secs(60);

/// Settings that hold on a heavily loaded machine.
pub fn builder() -> Builder {
    Client::builder().session_timeout(SESSION).connect_timeout(PATIENCE)
}

/// A client of the shared server, with no chroot.
pub async fn connect() -> Client {
    builder().connect(&Server::shared().connect_string()).await.unwrap()
}

/// A client of the shared server, chrooted to an empty node of its own.
pub async fn sandbox() -> Client {
    let server = Server::shared();
    builder().connect(&format!("{}{}", server.connect_string(), server.unique_node())).await.unwrap()
}

/// A client of the shared server behind a proxy, and one that goes straight there. Both have the same
/// empty chroot.
pub async fn proxied(builder: Builder) -> (Client, Proxy, Client) {
    let direct = sandbox().await;
    let proxy = Proxy::start(Server::shared().addr());
    let client = builder.connect(&format!("{}{}", proxy.addr(), direct.root())).await.unwrap();
    (client, proxy, direct)
}

/// Starts an outage, which lasts until [`Proxy::accept`], and waits until the client has noticed.
pub async fn cut_off(client: &Client, proxy: &Proxy) {
    proxy.disconnect();
    eventually("the disconnect", async || client.state() == State::Disconnected).await;
}

/// Ends the client's session during an outage, so that it sees one disconnect and then the expiry.
pub async fn expire_in_outage(client: &Client, proxy: &Proxy) {
    cut_off(client, proxy).await;
    expire(client).await;
    proxy.accept();
}

/// Ends the client's session behind its back. The client may win it back for a moment first.
pub async fn expire(client: &Client) {
    let ticket = client.session_ticket();
    unblock(move || Server::shared().expire_session(ticket.id(), ticket.password())).await;
}

/// Turns the next reply to this opcode into that of a busy server.
pub fn throttle_once(proxy: &Proxy, opcode: i32) {
    let mut is_first = true;
    proxy.intercept(move |frame| match frame.is_reply(opcode) && std::mem::take(&mut is_first) {
        // The error code comes after the xid and the zxid.
        true => Action::Replace(frame.patched(12, &(-127i32).to_be_bytes())),
        false => Action::Forward,
    });
}

/// Moves the clock of this test's clients on. The server's is not moved, so its sessions stay.
pub async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

/// Waits until the proxy's log has a request with this opcode.
pub async fn sent(proxy: &Proxy, opcode: i32) {
    eventually("the request", async || proxy.frames().iter().any(|frame| frame.is_request(opcode))).await;
}

/// Fails the test if `future` never ends.
pub async fn in_time<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it should have ended")
}

/// Another session with the same chroot, logged in as this user.
pub async fn as_user(client: &Client, user: &str) -> Client {
    let hosts = Server::shared().connect_string() + client.root();
    builder().auth("digest", format!("{user}:secret")).connect(&hosts).await.unwrap()
}

/// Creates the nodes in order, each with data of its size.
pub async fn plant(client: &Client, nodes: impl IntoIterator<Item = (String, usize), IntoIter: Send>) {
    let nodes = nodes.into_iter().map(|(path, size)| (path, vec![b'x'; size]));
    let report = client.create_many(nodes, &CreateOptions::persistent(), &BulkOptions::new()).await.unwrap();
    report.into_result().unwrap();
}
