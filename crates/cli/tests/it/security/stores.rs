//! Key stores and trust stores, as `keytool` and `openssl` make them.

use std::fs;
use std::sync::LazyLock;

use znode_harness::{Authority, Proxy, require_version};

use super::{
    PASSWORD, SECURE, identities, keytool, on_plain_port, on_tls_port, pki, refuses, survives_a_reconnect,
};
use crate::support::Zk;

/// JKS hashes a password as UTF-16.
const TRUST_PASSWORD: &str = "sesame-€";

static STORES: LazyLock<()> = LazyLock::new(|| {
    let (authority, pass) = (&SECURE.authority, PASSWORD);
    for args in [
        format!("-importkeystore -srckeystore java.jks -srcstorepass {pass} -destkeystore java.p12 -deststoretype PKCS12 -deststorepass {pass}"),
        "-J-Dfile.encoding=UTF-8 -importcert -file ca.pem -keystore trust.jks -storetype JKS -storepass:file trust.txt".into(),
        format!("-importcert -file ca.pem -keystore trust.p12 -storetype PKCS12 -storepass {pass}"),
    ] {
        fs::write(pki("trust.txt"), TRUST_PASSWORD).unwrap();
        keytool(authority, &args);
    }
    let export = format!("pkcs12 -export -iter 100 -passout pass:{pass}");
    for args in [
        format!("{export} -in alice.pem -certfile ca.pem -out alice.p12"),
        format!(
            "{export} -in alice.pem -certpbe PBE-SHA1-3DES -keypbe PBE-SHA1-3DES -macalg sha1 -out alice-3des.pfx"
        ),
        format!("{export} -nokeys -in ca.pem -out ca.p12"),
        "pkcs12 -export -iter 100 -passout pass: -in alice.pem -out alice-open.p12".into(),
        format!("pkcs8 -topk8 -iter 100 -in alice.key -passout pass:{pass} -out alice-locked.key"),
        format!("pkey -traditional -aes128 -in alice.key -passout pass:{pass} -out alice-old.key"),
        "crl2pkcs7 -nocrl -certfile ca.pem -out ca.p7b".into(),
        "x509 -in ca.pem -trustout -out ca.trusted".into(),
        "x509 -in ca.pem -outform der -out ca.cer".into(),
    ] {
        authority.openssl(&args);
    }
});

fn zk() -> Zk {
    LazyLock::force(&STORES);
    on_tls_port()
}

fn flags(ca: &str, certificate: &str) -> String {
    format!("--tls-ca {} --tls-cert {}", pki(ca), pki(certificate))
}

#[test]
fn every_kind_of_store_opens() {
    require_version!(3, 5);
    let zk = zk().env("ZK_TLS_PASSWORD", PASSWORD).env("ZK_TLS_CA_PASSWORD", PASSWORD);
    for (flags, name) in [
        (flags("ca.pem", "alice.pem"), "alice"),
        (flags("ca.cer", "alice.crt") + " --tls-key " + &pki("alice.key"), "alice"),
        (flags("server.crt", "alice.crt") + " --tls-key " + &pki("alice-locked.key"), "alice"),
        (flags("ca.p12", "alice.p12"), "alice"),
        (flags("trust.p12", "alice-3des.pfx"), "alice"),
        (flags("trust.p12", "java.p12"), "java"),
        (flags("trust.jks", "java.jks") + " --tls-ca-password-file " + &pki("trust.txt"), "java"),
    ] {
        assert_eq!(identities(&zk, &flags), [format!("x509:CN={name}")], "{flags}");
    }
    assert_eq!(identities(&on_tls_port(), &flags("trust.jks", "alice-open.p12")), ["x509:CN=alice"]);
}

#[test]
fn zkclis_own_file_works_on_both_versions_and_over_a_reconnect() {
    require_version!(3, 6);
    LazyLock::force(&STORES);
    let proxy = Proxy::start(SECURE.server.secure_addr());
    let zk = Zk::at(proxy.connect_string());
    zk.file("password", format!("{PASSWORD}\r\n"));
    for (version, store) in [("TLSv1.2", "java.p12"), ("TLSv1.3", "java.jks")] {
        let text = format!(
            "zookeeper.client.secure=true\nzookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty\n\
             zookeeper.ssl.protocol={version}\nzookeeper.ssl.enabledProtocols={version}\n\
             zookeeper.ssl.ciphersuites=TLS_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256\n\
             zookeeper.ssl.keyStore.location={}\nzookeeper.ssl.keyStore.password={PASSWORD}\n\
             zookeeper.ssl.trustStore.location={}\nzookeeper.ssl.trustStore.password={PASSWORD}\n",
            pki(store),
            pki("trust.p12"),
        );
        let file = zk.file("client.properties", &text);
        if version == "TLSv1.3" {
            // Some releases look the address up, and expect `localhost` in the certificate.
            let java = znode_harness::ZkCli::new(SECURE.server.secure_addr())
                .jvm_flag("-Dzookeeper.ssl.hostnameVerification=false");
            let listing = java.run(&["-client-configuration", file.to_str().unwrap(), "ls", "/zookeeper"]);
            assert!(listing.success().contains("quota"), "the file must be one that zkCli takes");
            let by_path =
                "zookeeper.ssl.keyStore.password=overridden\nzookeeper.ssl.keyStore.passwordPath=password";
            zk.file("client.properties", text + by_path);
        }
        survives_a_reconnect(&zk, "-client-configuration client.properties", &proxy);
    }
}

#[test]
fn stores_that_cannot_be_used_name_their_fault() {
    require_version!(3, 5);
    let zk = zk();
    let jks = fs::read(pki("java.jks")).unwrap();
    zk.file("cut.jks", &jks[..jks.len() / 2]);
    zk.file("cut.p12", &fs::read(pki("alice.p12")).unwrap()[..300]);
    zk.file("huge.jks", [&jks[..8], &[0xff; 60]].concat());
    zk.file("wrong", "not-sesame");
    let with = |certificate: &str, more: &str| format!("{} {more}", flags("ca.pem", certificate));
    let key = |name: &str| format!("--tls-key {}", pki(name));
    for (flags, cause) in [
        (with("java.jks", ""), "use --tls-password-file or ZK_TLS_PASSWORD"),
        (with("alice.p12", ""), "No password for"),
        (flags("trust.p12", "alice.pem"), "--tls-ca-password-file"),
        (with("java.jks", "--tls-password-file wrong"), "java.jks: the password is wrong"),
        (with("alice.p12", "--tls-password-file wrong"), "alice.p12: the password is wrong"),
        (
            with("alice.crt", &(key("alice-locked.key") + " --tls-password-file wrong")),
            "alice-locked.key: the password is wrong",
        ),
        (with("alice.crt", &key("alice-old.key")), "alice-old.key: the key's encryption is too old"),
        (flags("ca.p7b", "alice.pem"), "openssl pkcs7"),
        (flags("ca.trusted", "alice.pem"), "openssl x509"),
        (with("alice.crt", &key("server.key")), "does not belong"),
        (with("alice.crt", ""), "--tls-key"),
        (with("trust.jks", &format!("--tls-password-file {}", pki("trust.txt"))), "no private key"),
        (flags("alice.key", "alice.pem"), "alice.key: there is no certificate"),
        ("--tls-ca cut.jks".into(), "cut.jks: the JKS file is damaged"),
        ("--tls-ca huge.jks".into(), "damaged"),
        ("--tls-ca cut.p12".into(), "cut.p12: this is not a whole"),
        ("--tls-ca absent.pem".into(), "absent.pem: No such file"),
        ("--tls-ca /dev/zero".into(), "over 16 MiB"),
    ] {
        refuses(&zk, &flags, cause);
    }
}

#[test]
fn failed_handshakes_name_their_cause() {
    require_version!(3, 5);
    let (zk, stranger, alice) = (on_tls_port(), Authority::new("theirs"), flags("ca.pem", "alice.pem"));
    for (zk, flags, cause) in [
        (&zk, String::new(), "TLS"),
        (&on_plain_port(), alice.clone(), "may be a plain one"),
        (&zk, format!("--tls-ca {}", stranger.certificate().display()), "unknown CA"),
        (&zk, format!("--tls-ca {}", pki("ca.pem")), "client certificate"),
        (&zk, format!("{alice} --tls-server-name other.test"), "another host name"),
    ] {
        let message = zk.fails(3, &format!("{flags} ls /"));
        assert!(message.contains(cause), "{flags}: {message}");
    }
    zk.ok(&format!("{alice} --tls-server-name zk.test ls /"));

    let by_name = format!("--server localhost:{} {alice}", SECURE.server.secure_addr().port());
    assert!(zk.fails(3, &format!("{by_name} ls /")).contains("another host name"));
    zk.ok(&format!("{by_name} --tls-no-verify-hostname ls /"));
}

#[test]
fn another_cluster_gets_tls_but_no_certificate() {
    require_version!(3, 5);
    let other = Proxy::start(SECURE.server.secure_addr());
    let flags = flags("ca.pem", "alice.pem");
    let output = on_tls_port().feed(&Vec::from_iter(flags.split(' ')), format!("connect {}\n", other.addr()));
    assert!(
        output.stderr.contains("no credentials") && output.stderr.contains("client certificate"),
        "{output:?}"
    );
}
