//! TLS 1.2 and 1.3, with certificates made by `openssl`.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::try_join_all;
use znode_client::ErrorKind::{ConnectFailed, InvalidArgument};
use znode_client::tls::rustls::{CipherSuite, ProtocolVersion};
use znode_client::tls::{Tls, TlsBuilder};
use znode_client::{Builder, Client, Host};
use znode_harness::{Authority, Proxy, Scratch, Server, require_version, unique_path};

use super::fixture::SECURE;
use super::{fails, identities, private, reconnect, survives_a_reconnect};
use crate::support::builder;

const VERSIONS: [ProtocolVersion; 2] = [ProtocolVersion::TLSv1_2, ProtocolVersion::TLSv1_3];

fn trusting() -> TlsBuilder {
    Tls::builder().ca_file(SECURE.authority.certificate())
}

pub fn alice() -> TlsBuilder {
    trusting().identity_files(&SECURE.alice.certificate, &SECURE.alice.key)
}

/// Every name stands for the loopback address.
fn with(tls: TlsBuilder) -> Builder {
    let loopback = |host: Host| async move { Ok(vec![([127, 0, 0, 1], host.port()).into()]) };
    builder().resolver(loopback).tls(tls.build().unwrap())
}

fn named(name: &str) -> String {
    format!("{name}:{}", SECURE.server.secure_addr().port())
}

async fn connect(builder: Builder) -> Client {
    builder.connect(&named("zk.test")).await.unwrap()
}

#[tokio::test]
async fn each_version_keeps_its_identity_and_watches_over_a_reconnect() {
    require_version!(3, 5);
    for version in VERSIONS {
        let proxy = Proxy::start(SECURE.server.secure_addr());
        let client = with(alice().versions([version])).connect(&proxy.connect_string()).await.unwrap();
        assert_eq!(identities(&client).await, ["x509:CN=alice"]);
        survives_a_reconnect(&client, &proxy).await;
    }
}

#[tokio::test]
async fn large_pipelined_calls_arrive_whole() {
    require_version!(3, 5);
    let client = connect(with(alice())).await;
    let data: Vec<u8> = (0..900_000u32).map(|n| (n % 251) as u8).collect();
    let (paths, options) = (Vec::from_iter((0..6).map(|_| unique_path())), private());
    let paths =
        try_join_all(paths.iter().map(|path| client.create_with(path, &data[..], &options))).await.unwrap();
    let reads = try_join_all(paths.iter().map(|path| client.get(path))).await.unwrap();
    assert!(reads.iter().all(|(read, _)| read[..] == data[..]));
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_renewed_certificate_is_presented_at_the_next_connect() {
    require_version!(3, 5);
    let (renewed, dir) = (SECURE.authority.issue("renewed", "IP:127.0.0.1"), Scratch::create());
    let certificate = dir.write("crt", fs::read(&SECURE.alice.certificate).unwrap());
    let key = dir.write("key", fs::read(&SECURE.alice.key).unwrap());
    let proxy = Proxy::start(SECURE.server.secure_addr());
    let client =
        with(trusting().identity_files(&certificate, &key)).connect(&proxy.connect_string()).await.unwrap();

    fs::copy(&renewed.certificate, &certificate).unwrap();
    reconnect(&client, &proxy).await;
    assert_eq!(identities(&client).await, ["x509:CN=alice"], "half a renewal must change nothing");
    fs::copy(&renewed.key, &key).unwrap();
    reconnect(&client, &proxy).await;
    assert_eq!(identities(&client).await, ["x509:CN=renewed"]);
}

#[tokio::test]
async fn settings_can_be_ready_made_or_come_from_a_function() {
    require_version!(3, 5);
    let config = alice().build().unwrap().client_config().unwrap();
    assert_eq!(identities(&connect(builder_for(config.clone().into())).await).await, ["x509:CN=alice"]);

    let is_up = Arc::new(AtomicBool::new(false));
    let seen = is_up.clone();
    let tls = Tls::from_fn(move || seen.load(Ordering::SeqCst).then(|| config.clone()).ok_or("no vault"));
    fails(builder_for(tls.clone()), named("zk.test"), ConnectFailed, "TLS settings: no vault").await;
    is_up.store(true, Ordering::SeqCst);
    assert_eq!(identities(&connect(builder_for(tls)).await).await, ["x509:CN=alice"]);

    fn builder_for(tls: Tls) -> Builder {
        with(trusting()).tls(tls)
    }
}

#[tokio::test]
async fn the_wrong_kind_of_port_is_named() {
    require_version!(3, 5);
    fails(builder(), SECURE.server.secure_addr(), ConnectFailed, "TLS").await;
    // One is served by Netty and the other by NIO.
    for plain in [SECURE.server.addr(), Server::shared().addr()] {
        fails(with(alice()), plain, ConnectFailed, "may be a plain one").await;
    }
}

#[tokio::test]
async fn an_unknown_authority_is_named() {
    require_version!(3, 5);
    // The second has our authority's name, but not its key.
    for stranger in [Authority::new("theirs"), Authority::new("ours")] {
        let tls = Tls::builder().ca_file(stranger.certificate()).danger_accept_any_host_name(true);
        fails(with(tls.clone()), named("zk.test"), ConnectFailed, "unknown CA").await;
        fails(with(tls.system_roots()), named("zk.test"), ConnectFailed, "unknown CA").await;
    }
}

#[tokio::test]
async fn the_servers_own_certificate_can_be_all_that_is_trusted() {
    require_version!(3, 5);
    let tls = Tls::builder().ca_file(SECURE.authority.dir().join("server.crt"));
    for version in VERSIONS {
        let tls = tls.clone().identity_files(&SECURE.alice.certificate, &SECURE.alice.key);
        assert_eq!(identities(&connect(with(tls.versions([version]))).await).await, ["x509:CN=alice"]);
    }
}

#[tokio::test]
async fn host_names_are_verified_unless_told_otherwise() {
    require_version!(3, 5);
    let other = named("other.test");
    fails(with(alice()), &other, ConnectFailed, "another host name").await;
    fails(with(alice()), &other, ConnectFailed, "zk.test").await;
    with(alice().danger_accept_any_host_name(true)).connect(&other).await.unwrap();
    let expecting = |name| with(alice()).tls(alice().build().unwrap().with_server_name(name));
    with(alice().server_name("zk.test")).connect(&other).await.unwrap();
    let insisting = alice().server_name("other.test").danger_accept_any_host_name(true);
    fails(with(insisting), named("zk.test"), ConnectFailed, "it names 127.0.0.1, zk.test, not other.test")
        .await;
    expecting("zk.test").connect(&other).await.unwrap();
    fails(expecting("other.test"), named("zk.test"), ConnectFailed, "another host name").await;
}

#[tokio::test]
async fn a_missing_or_foreign_client_certificate_is_named() {
    require_version!(3, 5);
    let stranger = Authority::new("theirs");
    let foreign = stranger.issue("mallory", "IP:127.0.0.1");
    for version in VERSIONS {
        for tls in [trusting(), trusting().identity_files(&foreign.store, &foreign.store)] {
            fails(with(tls.versions([version])), named("zk.test"), ConnectFailed, "client certificate").await;
        }
    }
    let unshared = alice().cipher_suites([CipherSuite::TLS13_CHACHA20_POLY1305_SHA256]);
    fails(with(unshared), named("zk.test"), ConnectFailed, "TLS").await;
}

#[tokio::test]
async fn a_revoked_server_and_a_stale_list_are_refused() {
    require_version!(3, 5);
    let authority = &SECURE.authority;
    let settings = "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256\n";
    for (name, text) in [("ca.cnf", settings), ("index", ""), ("number", "01\n")] {
        fs::write(authority.dir().join(name), text).unwrap();
    }
    let run =
        |args: &str| authority.openssl(&format!("ca -config ca.cnf -cert ca.pem -keyfile ca.key {args}"));
    run("-gencrl -crl_lastupdate 20000101000000Z -crl_nextupdate 20010101000000Z -out stale.pem");
    let stale = alice().crl_file(authority.dir().join("stale.pem"));
    fails(with(stale.clone()), named("zk.test"), ConnectFailed, "revocation list is out of date").await;
    run("-gencrl -crldays 2 -out crl.pem");
    // The newest list counts, wherever it stands.
    let checking = with(stale.crl_file(authority.dir().join("crl.pem")));
    connect(checking.clone()).await;
    run("-revoke server.crt");
    run("-gencrl -crldays 2 -out crl.pem");
    fails(checking, named("zk.test"), ConnectFailed, "revoked").await;
}

#[tokio::test]
async fn pem_is_taken_as_people_make_and_save_it() {
    require_version!(3, 5);
    let authority = &SECURE.authority;
    // With no extensions this is a version 1 certificate, before OpenSSL 3.2. The key is in PKCS#1.
    authority.openssl("genrsa -traditional -out old.key 2048");
    authority.openssl("req -new -key old.key -subj /CN=localhost -out old.csr");
    authority.openssl("x509 -req -in old.csr -CA ca.pem -CAkey ca.key -set_serial 7 -days 2 -out old.crt");
    let read = |name: &str| fs::read_to_string(authority.dir().join(name)).unwrap();
    authority.openssl("ec -in alice.key -no_public -out bare.key");
    let bare = trusting().identity_pem(read("alice.crt"), read("bare.key"));
    assert_eq!(identities(&connect(with(bare)).await).await, ["x509:CN=alice"]);
    let all = [read("ca.pem"), "Bag Attributes\n".into(), read("old.crt"), read("old.key")].concat();
    let saved = format!("\u{feff}{}", all.replace('\n', " \r\n  "));
    let tls = Tls::builder().ca_pem(&saved).identity_pem(&saved, &saved);
    assert_eq!(identities(&connect(with(tls)).await).await, ["x509:CN=localhost"]);
}

#[test]
fn unusable_files_are_refused_at_once_with_their_cause() {
    let authority = Authority::new("ours");
    let (one, other) = (authority.issue("one", ""), authority.issue("other", ""));
    authority.openssl("pkey -in one.key -aes128 -passout pass:word -out locked.key");
    authority.openssl("pkey -in one.key -aes128 -passout pass:word -traditional -out old-locked.key");
    authority.openssl("genpkey -algorithm ec -pkeyopt ec_paramgen_curve:secp256k1 -out odd.key");
    let cut = &fs::read(&one.certificate).unwrap()[..200];
    let list = authority.dir().join("crl.pem");
    fs::write(&list, "-----BEGIN X509 CRL-----\nAAAA\n-----END X509 CRL-----\n").unwrap();
    let base = || Tls::builder().ca_file(authority.certificate());
    let keyed = |key| base().identity_files(&one.certificate, authority.dir().join(key));
    for (tls, cause) in [
        (keyed("missing.key"), "cannot read"),
        (keyed("other.key"), "does not belong"),
        (keyed("locked.key"), "locked.key holds no unencrypted private key"),
        (keyed("old-locked.key"), "locked.key holds no unencrypted private key"),
        (keyed("odd.key"), "P-256"),
        (base().ca_file(&other.key), "other.key holds no certificate"),
        (Tls::builder().ca_der([]), "CA certificates is empty"),
        (base().ca_pem(cut), "cut short"),
        (base().crl_file(&one.certificate), "no revocation list"),
        (Tls::builder().ca_file(&one.certificate).crl_file(&list), "needs its CA"),
        (base().versions([ProtocolVersion::TLSv1_1]), "no TLS version"),
    ] {
        let error = znode_client::Error::from(tls.build().unwrap_err());
        assert!(error.kind() == InvalidArgument && error.to_string().contains(cause), "{cause}: {error}");
    }
}
