//! Logins and encryption, against real servers.

#[cfg(feature = "tls")]
mod certificates;
#[cfg(feature = "sasl-digest")]
mod digest;
#[cfg(feature = "sasl-gssapi")]
mod kerberos;
#[cfg(all(feature = "tls", feature = "sasl-digest"))]
mod secrets;
#[cfg(feature = "tls")]
mod tls;

use znode_client::{Acl, Builder, Client, CreateOptions, ErrorKind, EventType, Perms};
use znode_harness::{Proxy, Server, eventually, unique_path};

use crate::support::builder;

#[cfg(any(feature = "tls", feature = "sasl-digest"))]
mod fixture {
    use std::sync::LazyLock;

    use znode_harness::{Authority, Issued, Server, version};

    /// They share a password, as older servers mix up the passwords of logins that arrive together.
    pub const USERS: &str = r#"Server { org.apache.zookeeper.server.auth.DigestLoginModule required
        user_bob="pässword" user_zoë="pässword" user_иван="pässword"; };"#;

    /// A server with a plain port and a TLS port. It takes DIGEST-MD5, and lets a failed login go on as nobody.
    #[cfg_attr(not(feature = "tls"), allow(dead_code))]
    pub struct Secure {
        pub server: Server,
        pub authority: Authority,
        pub alice: Issued,
    }

    pub static SECURE: LazyLock<Secure> = LazyLock::new(|| {
        let authority = Authority::new("ours");
        let server = Server::builder().jaas(USERS).config("allowSaslFailedClients", true);
        let server = if version().at_least(3, 5) { server.tls(&authority) } else { server }.start();
        Secure { server, alice: authority.issue("alice", "IP:127.0.0.1"), authority }
    });
}

fn private() -> CreateOptions {
    CreateOptions::ephemeral().sequential().acl([Acl::creator(Perms::ALL)])
}

/// Who the server takes the client for. Unlike `who_am_i`, this works on every version.
async fn identities(client: &Client) -> Vec<String> {
    let path = client.create_with(&unique_path(), "", &private()).await.unwrap();
    let (acl, _) = client.acl(&path).await.unwrap();
    let mut identities = Vec::from_iter(acl.iter().map(|entry| format!("{}:{}", entry.scheme, entry.id)));
    identities.sort();
    identities
}

/// Cuts the connection, and waits for the next.
async fn reconnect(client: &Client, proxy: &Proxy) {
    let before = client.stats().reconnects;
    proxy.cut();
    eventually("a new connection", async || {
        assert!(client.connected().await.is_ok(), "{:?}", client.connected().await);
        client.stats().reconnects > before
    })
    .await;
}

/// Checks that the session, its access to a private node and its watch on that node outlive a connection.
async fn survives_a_reconnect(client: &Client, proxy: &Proxy) {
    let (session, before) = (client.session_id(), identities(client).await);
    let path = client.create_with(&unique_path(), "private", &private()).await.unwrap();
    let (_, _, watch) = client.get_and_watch(&path).await.unwrap();
    reconnect(client, proxy).await;
    assert_eq!(client.get(&path).await.unwrap().0, "private");
    assert_eq!((client.session_id(), identities(client).await), (session, before));
    client.set(&path, "changed").await.unwrap();
    assert_eq!(watch.await.unwrap().kind(), EventType::DataChanged);
}

#[cfg(any(feature = "tls", feature = "sasl-digest", feature = "sasl-gssapi"))]
async fn fails(builder: Builder, hosts: impl ToString, kind: ErrorKind, cause: &str) {
    let error = builder.connect(&hosts.to_string()).await.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(cause),
        "no {kind:?} with {cause:?}: {error:?}"
    );
}

#[tokio::test]
async fn credentials_are_sent_again_on_every_connection() {
    let proxy = Proxy::start(Server::shared().addr());
    let login: Builder = builder().auth("digest", "early:one");
    let client = login.connect(&proxy.connect_string()).await.unwrap();
    client.add_auth("digest", "late:two").await.unwrap();
    assert_eq!(identities(&client).await.len(), 2);
    survives_a_reconnect(&client, &proxy).await;

    let path = client.create_with(&unique_path(), "", &private()).await.unwrap();
    assert_eq!(crate::support::connect().await.get(&path).await.unwrap_err().kind(), ErrorKind::NoAuth);
}
