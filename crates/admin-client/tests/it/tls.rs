//! HTTPS and words over TLS, with a private CA and client certificates.

use std::fs;

use znode_admin_client::{
    AdminClient, Auth, Ensemble, ErrorKind, Tls, TlsBuilder, WordClient, ensemble::Verdict, reply::Role,
};
use znode_harness::{Authority, PATIENCE, Server, require_version, version};

use crate::fixtures::{Tenant, address, fails, servers};

/// A new key and its certificate for 127.0.0.1, in one text.
fn issue(ca: &Authority) -> String {
    fs::read_to_string(ca.issue("holder", "IP:127.0.0.1").store).unwrap()
}

fn pem(ca: &Authority) -> Vec<u8> {
    fs::read(ca.certificate()).unwrap()
}

fn trusting(ca: &Authority) -> TlsBuilder {
    Tls::builder().ca_pem(&pem(ca)).unwrap()
}

#[tokio::test]
async fn a_real_server_with_a_private_authority() {
    require_version!(3, 6);
    let ca = Authority::new("ours");
    let mut builder =
        Server::builder().admin_server().secure_port().file("ca.pem", pem(&ca)).file("own.pem", issue(&ca));
    for prefix in ["ssl", "ssl.quorum"] {
        builder = builder.config(&format!("{prefix}.keyStore.location"), "{dir}/own.pem");
        builder = builder.config(&format!("{prefix}.trustStore.location"), "{dir}/ca.pem");
    }
    let builder = builder.config("admin.forceHttps", true).config("admin.needClientAuth", true);
    let server = builder.config("admin.commandURL", "/ops").start();

    // As saved on Windows.
    let identity = format!("\u{feff}{}", issue(&ca).replace('\n', "\r\n"));
    let known =
        trusting(&ca).identity_pem(identity.as_bytes(), identity.as_bytes()).unwrap().build().unwrap();
    let anonymous = trusting(&ca).build().unwrap();
    let stranger = trusting(&Authority::new("theirs")).build().unwrap();

    let url = format!("{}/ops", server.admin_addr());
    let https = |tls: &Tls| {
        AdminClient::builder(&url).tls(tls.clone()).auth(Auth::x509()).timeout(PATIENCE).build().unwrap()
    };
    assert_eq!(https(&known).server_stats().await.unwrap().counters.role, Role::Standalone);
    assert!(https(&known).commands().await.unwrap().contains(&"ruok".to_owned()));
    fails(https(&stranger).ruok().await, ErrorKind::Tls, "unknown CA");
    fails(AdminClient::new(&url).unwrap().ruok().await, ErrorKind::WrongPort, "http or https");
    if version().at_least(3, 9) {
        assert!(https(&known).snapshot_on_server().await.unwrap().size > 0);
        fails(https(&anonymous).ruok().await, ErrorKind::Tls, "");
    }

    let secure = || WordClient::new(address(server.secure_addr())).timeout(PATIENCE);
    assert_eq!(secure().tls(known.clone()).srvr().await.unwrap().counters.role, Role::Standalone);
    assert!(secure().tls(known.clone()).mntr().await.unwrap().iter().count() > 100);
    fails(secure().tls(stranger).srvr().await, ErrorKind::Tls, "unknown CA");
    fails(secure().tls(anonymous).srvr().await, ErrorKind::Tls, "");
    let by_name = WordClient::new(format!("localhost:{}", server.secure_addr().port()).parse().unwrap());
    fails(by_name.tls(known.clone()).timeout(PATIENCE).srvr().await, ErrorKind::Tls, "another host name");

    let expecting = |name| {
        let tls = trusting(&ca).identity_pem(identity.as_bytes(), identity.as_bytes()).unwrap();
        tls.server_name(name).build().unwrap()
    };
    fails(https(&expecting("other.test")).ruok().await, ErrorKind::Tls, "not other.test");
    fails(secure().tls(expecting("other.test")).srvr().await, ErrorKind::Tls, "not other.test");

    let admin = https(&known);
    let tenant = Tenant::on(&server);
    let ensemble = Ensemble::new([address(server.secure_addr())]).unwrap().tls(known).timeout(PATIENCE);
    assert_eq!(ensemble.health().await.verdict, Verdict::Healthy);
    // The tenant is on the plain port, which a word on the secure port does not list.
    let search = ensemble.find_session(tenant.id).await;
    assert!(
        search.found.is_none() && search.unanswered[0].1.message().contains("only the port"),
        "{search:?}"
    );
    assert!(ensemble.admin_like(admin).find_session(tenant.id).await.found.is_some());
}

#[tokio::test]
async fn tls_to_a_plain_port() {
    let tls = trusting(&Authority::new("ours")).build().unwrap();
    let servers = servers().await;
    let server = servers.standalone();
    fails(crate::fixtures::words(server).tls(tls.clone()).srvr().await, ErrorKind::Tls, "secureClientPort");
    if version().at_least(3, 5) {
        let admin = crate::fixtures::admin_at(server.admin_addr()).tls(tls).build().unwrap();
        fails(admin.ruok().await, ErrorKind::Tls, "does this port speak TLS?");
    }
}

#[test]
fn unusable_material() {
    let ca = Authority::new("ours");
    let (one, other) = (issue(&ca), issue(&ca));
    fails(Tls::builder().ca_pem(b"not PEM"), ErrorKind::InvalidInput, "no certificate");
    fails(trusting(&ca).identity_pem(one.as_bytes(), &pem(&ca)), ErrorKind::InvalidInput, "private key");
    let mismatched = trusting(&ca).identity_pem(one.as_bytes(), other.as_bytes());
    fails(mismatched, ErrorKind::InvalidInput, "does not belong");
    let plain = AdminClient::builder("http://zk1").tls(trusting(&ca).build().unwrap());
    fails(plain.build(), ErrorKind::InvalidInput, "is not https");
}
