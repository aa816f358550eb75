use std::path::Path;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use znode_harness::Authority;

use super::*;

fn accepts(trusted: &[&Path], certificate: &Path, name: &str, time: UnixTime, any_name: bool) -> bool {
    let read = |path: &Path| CertificateDer::from_pem_file(path).unwrap();
    let provider = crate::tls::algorithms::provider();
    let names = if any_name { NameCheck::Off } else { NameCheck::Dialled };
    let trusted = trusted.iter().copied().map(read).collect();
    let verifier = Verifier::new(RootCertStore::empty(), trusted, vec![], names, &provider).unwrap();
    verifier.verify_server_cert(&read(certificate), &[], &name.try_into().unwrap(), &[], time).is_ok()
}

#[test]
fn a_servers_own_certificate_can_be_trusted_but_keeps_its_name_and_dates() {
    let authority = Authority::new("ca");
    let [issued, other] = ["a", "b"].map(|name| authority.issue(name, "DNS:zk").certificate);
    let self_signed = authority.self_signed("c", "DNS:zk").certificate;
    let now = UnixTime::now();
    let far = UnixTime::since_unix_epoch(Duration::from_secs(now.as_secs() + (1 << 28)));
    for trusted in [&[&*issued][..], &[&self_signed], &[&issued, &self_signed]] {
        let own = trusted[0];
        assert!(accepts(trusted, own, "zk", now, false) && accepts(trusted, own, "elsewhere", now, true));
        assert!(!accepts(trusted, own, "elsewhere", now, false));
        assert!(!accepts(trusted, own, "zk", far, true));
        assert!(!accepts(trusted, &other, "zk", now, true));
    }
}

#[test]
fn a_servers_own_certificate_is_trusted_beside_an_authority_of_the_same_name() {
    let authority = Authority::new("ca");
    // Its key is of another kind than the authority's.
    authority.openssl("req -new -newkey rsa:2048 -nodes -keyout own.key -subj /CN=ca -out own.csr");
    std::fs::write(authority.dir().join("extensions"), "subjectAltName=DNS:zk").unwrap();
    authority.openssl("x509 -req -in own.csr -signkey own.key -extfile extensions -out own.pem");
    let (own, other) = (authority.dir().join("own.pem"), authority.certificate());
    assert!(accepts(&[&own, &other], &own, "zk", UnixTime::now(), false));
    assert!(!accepts(&[&other], &own, "zk", UnixTime::now(), false));
}

#[test]
fn only_an_authority_vouches_for_other_certificates() {
    let authority = Authority::new("ca");
    authority.openssl("req -new -key ca.key -subj /CN=ca -out ca.csr");
    let issued = authority.issue("a", "DNS:zk").certificate;
    // Each has the name and the key of the issuer.
    for (extensions, vouches) in [
        ("basicConstraints=CA:TRUE", true),
        ("basicConstraints=CA:TRUE,pathlen:1000", true),
        ("basicConstraints=CA:TRUE\nkeyUsage=keyCertSign", true),
        ("basicConstraints=CA:TRUE\nkeyUsage=digitalSignature", false),
        ("basicConstraints=CA:FALSE", false),
        ("subjectAltName=DNS:other", false),
    ] {
        std::fs::write(authority.dir().join("extensions"), extensions).unwrap();
        authority.openssl("x509 -req -in ca.csr -signkey ca.key -extfile extensions -out ca.pem");
        let accepted = accepts(&[&authority.certificate()], &issued, "zk", UnixTime::now(), false);
        assert_eq!(accepted, vouches, "{extensions}");
    }
}

/// A certificate for `subject` under `authority`, with these lines as its extensions.
fn issue(authority: &Authority, subject: &str, extensions: &str) -> std::path::PathBuf {
    std::fs::write(authority.dir().join("extensions"), extensions).unwrap();
    authority
        .openssl(&format!("req -new -newkey ed25519 -nodes -keyout own.key -subj {subject} -out own.csr"));
    authority.openssl("x509 -req -in own.csr -CA ca.pem -CAkey ca.key -extfile extensions -out own.pem");
    authority.dir().join("own.pem")
}

#[test]
fn names_count_as_in_java() {
    let authority = Authority::new("ca");
    for (subject, extensions, host, accepted) in [
        ("/CN=ZK.test", "", "zk.test", true),
        ("/CN=zk.test", "", "other.test", false),
        ("/CN=other.test/CN=zk.test", "", "zk.test", true),
        ("/CN=zk.test/CN=other.test", "", "zk.test", false),
        ("/CN=127.0.0.1", "", "127.0.0.1", true),
        ("/CN=*.0.0.1", "", "127.0.0.1", false),
        ("/CN=zk.test", "subjectAltName=email:ops@zk.test", "zk.test", true),
        ("/CN=zk.test", "subjectAltName=DNS:other.test", "zk.test", false),
        ("/CN=zk.test", "subjectAltName=IP:::1", "zk.test", false),
        ("/O=x", "subjectAltName=IP:::1", "::1", true),
        ("/O=x", "subjectAltName=DNS:zk*.test", "zk1.test", true),
        ("/O=x", "subjectAltName=DNS:*.test", "a.b.test", false),
        ("/O=x", "", "zk.test", false),
        ("/CN=zk.test", "basicConstraints=critical,CA:TRUE", "zk.test", true),
        ("/CN=zk.test", "certificatePolicies=critical,1.2.3", "zk.test", true),
        ("/CN=zk.test", "extendedKeyUsage=anyExtendedKeyUsage", "zk.test", true),
        ("/CN=zk.test", "extendedKeyUsage=clientAuth", "zk.test", false),
        ("/CN=zk.test", "1.2.3=critical,ASN1:NULL", "zk.test", false),
    ] {
        let own = issue(&authority, subject, extensions);
        let verdict = accepts(&[&authority.certificate()], &own, host, UnixTime::now(), false);
        assert_eq!(verdict, accepted, "{subject} {extensions} as {host}");
    }
}

#[test]
fn a_common_name_is_bound_by_its_authoritys_name_constraints() {
    let authority = Authority::new("ca");
    authority.openssl(
        "req -x509 -key ca.key -subj /CN=ca -out ca.pem -addext nameConstraints=permitted;DNS:ours.test",
    );
    for (host, accepted) in [("zk.ours.test", true), ("zk.theirs.test", false)] {
        let own = issue(&authority, &format!("/CN={host}"), "");
        assert_eq!(
            accepts(&[&authority.certificate()], &own, host, UnixTime::now(), false),
            accepted,
            "{host}"
        );
    }
}

#[test]
fn no_changed_byte_of_a_certificate_goes_unnoticed() {
    let authority = Authority::new("ca");
    let trusted = vec![CertificateDer::from_pem_file(authority.certificate()).unwrap()];
    let provider = crate::tls::algorithms::provider();
    let verifier = Verifier::new(RootCertStore::empty(), trusted, vec![], NameCheck::Off, &provider).unwrap();
    let own = CertificateDer::from_pem_file(issue(&authority, "/CN=zk", "basicConstraints=CA:TRUE")).unwrap();
    let accepts = |der: Vec<u8>| {
        verifier.verify_server_cert(&der.into(), &[], &"zk".try_into().unwrap(), &[], UnixTime::now()).is_ok()
    };
    assert!(accepts(own.to_vec()));
    for at in 0..own.len() {
        let mut changed = own.to_vec();
        changed[at] ^= 1;
        assert!(!accepts(changed), "byte {at}");
    }
}

#[test]
fn a_key_that_only_signs_certificates_is_no_servers_unless_it_is_pinned() {
    let authority = Authority::new("ca");
    let own = issue(&authority, "/CN=zk", "basicConstraints=CA:TRUE\nkeyUsage=critical,keyCertSign");
    assert!(!accepts(&[&authority.certificate()], &own, "zk", UnixTime::now(), false));
    assert!(accepts(&[&own], &own, "zk", UnixTime::now(), false));
}

#[test]
fn an_issued_certificate_of_version_1_vouches_for_no_other() {
    let authority = Authority::new("ca");
    for (name, issuer) in [("leaf", "ca"), ("other", "leaf")] {
        authority.openssl(&format!(
            "req -new -newkey ed25519 -nodes -keyout {name}.key -subj /CN={name} -out a.csr"
        ));
        authority
            .openssl(&format!("x509 -req -in a.csr -CA {issuer}.pem -CAkey {issuer}.key -out {name}.pem"));
    }
    let [leaf, other] = ["leaf.pem", "other.pem"].map(|name| authority.dir().join(name));
    assert!(accepts(&[&leaf], &leaf, "leaf", UnixTime::now(), false));
    assert!(!accepts(&[&leaf], &other, "other", UnixTime::now(), false));
}

#[test]
fn under_a_public_authority_names_follow_the_rules_of_the_web() {
    let authority = Authority::new("ca");
    let read = |path: &Path| CertificateDer::from_pem_file(path).unwrap();
    let mut system = RootCertStore::empty();
    system.add(read(&authority.certificate())).unwrap();
    let provider = crate::tls::algorithms::provider();
    let verifier = Verifier::new(system, vec![], vec![], NameCheck::Dialled, &provider).unwrap();
    for (names, host, is_accepted) in [
        ("DNS:*.zk.test", "a.zk.test", true),
        ("DNS:*.test", "zk.test", false),
        ("DNS:*k.zk.test", "k.zk.test", false),
        ("email:a@zk.test", "zk.test", false),
    ] {
        let own = read(&issue(&authority, "/CN=zk.test", &format!("subjectAltName={names}")));
        let verdict = verifier.verify_server_cert(&own, &[], &host.try_into().unwrap(), &[], UnixTime::now());
        assert_eq!(verdict.is_ok(), is_accepted, "{names}");
    }
}
