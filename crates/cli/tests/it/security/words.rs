//! Words and the AdminServer follow the sessions' rules of trust.

use std::fs;

use znode_harness::{Authority, Server, require_version};

use super::{SECURE, on_tls_port, pki};
use crate::support::Zk;

#[test]
fn a_certificate_that_is_no_authority_vouches_for_no_server() {
    require_version!(3, 6);
    let authority = Authority::new("ours");
    let server = Server::builder().tls(&authority).config("ssl.clientAuth", "none").start();
    // It has the name and the key of the server's issuer.
    authority.openssl("req -x509 -key ca.key -subj /CN=ours -addext basicConstraints=CA:FALSE -out leaf.pem");
    let zk = Zk::at(server.secure_addr().to_string());
    for name in ["leaf.pem", "ca.pem"] {
        zk.file(name, fs::read(authority.dir().join(name)).unwrap());
    }
    for line in ["4lw srvr --ca @", "4lw srvr --tls-ca @", "--tls-ca @ ls /"] {
        assert!(zk.fails(3, &line.replace('@', "leaf.pem")).contains("unknown CA"), "{line}");
        zk.ok(&line.replace('@', "ca.pem"));
    }
}

#[test]
fn the_expected_name_is_checked_by_every_command() {
    require_version!(3, 6);
    let (ca, cert) = (pki("ca.pem"), pki("alice.pem"));
    let launch = format!("--tls-ca {ca} --tls-cert {cert}");
    for line in [
        format!("{launch} 4lw srvr"),
        format!("--tls-ca {ca} 4lw srvr --cert {cert}"),
        format!("--tls-cert {cert} 4lw srvr --ca {ca}"),
        format!("4lw srvr --ca {ca} --cert {cert}"),
        format!("{launch} health --no-admin"),
        format!("{launch} admin --url https://{} ruok", SECURE.server.admin_addr()),
    ] {
        let output = on_tls_port().run(&format!("--tls-server-name other.test {line}"));
        assert_eq!(output.status.code(), Some(3), "{line}");
        assert!((output.stdout + &output.stderr).contains("not other.test"), "{line}");
        on_tls_port().ok(&format!("--tls-server-name zk.test {line}"));
    }
}

#[test]
fn plain_text_to_a_secure_port_names_the_flag() {
    require_version!(3, 6);
    for line in ["4lw srvr", "health --no-admin", "ls /"] {
        let message = on_tls_port().fails(3, line);
        assert!(message.contains("add --tls"), "{line}: {message}");
    }
}
