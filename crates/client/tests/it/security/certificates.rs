//! Servers whose certificates zkCli accepts, and stricter clients do not.

use std::fs;

use znode_client::ErrorKind::ConnectFailed;
use znode_client::tls::rustls::ProtocolVersion::{self, TLSv1_2, TLSv1_3};
use znode_client::tls::{Tls, TlsBuilder};
use znode_harness::{Authority, Server, require_version};

use super::fails;
use crate::support::builder;

const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";

/// A server for `CN=127.0.0.1`, and a client that trusts its issuer and has the same certificate.
fn start(issuer_key: &str, key: &str, signing: &str) -> (Server, TlsBuilder) {
    let authority = Authority::new("ca");
    authority
        .openssl(&format!("req -x509 -nodes -newkey {issuer_key} -subj /CN=ca -keyout ca.key -out ca.pem"));
    authority
        .openssl(&format!("req -new -nodes -newkey {key} -subj /CN=127.0.0.1 -keyout own.key -out own.csr"));
    fs::write(authority.dir().join("authority.cnf"), "basicConstraints=critical,CA:TRUE").unwrap();
    authority.openssl(&format!("x509 -req -in own.csr -CA ca.pem -CAkey ca.key -out own.pem {signing}"));
    authority.openssl("pkcs12 -export -in own.pem -inkey own.key -passout pass:secret -out own.p12");
    let read = |name: &str| fs::read(authority.dir().join(name)).unwrap();
    let server = Server::builder()
        .secure_port()
        .file("own.p12", read("own.p12"))
        .file("ca.pem", read("ca.pem"))
        .config("ssl.keyStore.location", "{dir}/own.p12")
        .config("ssl.keyStore.password", "secret")
        .config("ssl.trustStore.location", "{dir}/ca.pem")
        .config("ssl.clientAuth", "want")
        .config("ssl.protocol", "TLSv1.3")
        .config("ssl.enabledProtocols", "TLSv1.3,TLSv1.2")
        .config(
            "ssl.ciphersuites",
            "TLS_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
        )
        .start();
    let tls = Tls::builder().ca_pem(read("ca.pem"));
    let tls = if key == P521 { tls.identity_pem(read("own.pem"), read("own.key")) } else { tls };
    (server, tls)
}

async fn works(issuer_key: &str, key: &str, signing: &str, versions: &[ProtocolVersion]) {
    let (server, tls) = start(issuer_key, key, signing);
    for version in versions {
        let with = |tls: TlsBuilder| builder().tls(tls.versions([*version]).build().unwrap());
        let client = with(tls.clone()).connect(&server.secure_addr().to_string()).await.unwrap();
        assert_eq!(client.children("/").await.unwrap().to_vec(), ["zookeeper"]);
        let elsewhere = with(tls.clone().server_name("other.test"));
        fails(elsewhere, server.secure_addr(), ConnectFailed, "it names 127.0.0.1, not other.test").await;
    }
}

#[tokio::test]
async fn version_1_with_a_common_name_on_p521() {
    require_version!(3, 6);
    works(P521, P521, "-sha512", &[TLSv1_2, TLSv1_3]).await;
}

#[tokio::test]
async fn marked_as_an_authority_and_signed_with_sha1_by_a_short_key() {
    require_version!(3, 6);
    works("rsa:1024", "rsa:2048", "-sha1 -extfile authority.cnf", &[TLSv1_2, TLSv1_3]).await;
}

#[tokio::test]
async fn a_key_that_is_for_pss_alone() {
    require_version!(3, 6);
    works(P256, "rsa-pss", "", &[TLSv1_3]).await;
}

#[tokio::test]
async fn a_key_that_is_too_short_is_named() {
    require_version!(3, 6);
    let (server, tls) = start(P256, "rsa:1024", "");
    fails(builder().tls(tls.build().unwrap()), server.secure_addr(), ConnectFailed, "under 2048 bits").await;
}
