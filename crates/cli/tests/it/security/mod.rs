//! Secure clusters: stores, logins, Java's files and profiles.

mod guard;
mod java;
mod kerberos;
mod logins;
mod profiles;
mod prompts;
mod secrets;
mod stores;
mod words;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use znode_harness::{Authority, Process, Server, unique_path, version};

use crate::support::{Zk, json_lines};

/// Every user's and every store's, but for one. Older servers mix up the passwords of logins that arrive together.
const PASSWORD: &str = "open-sesame";

/// A server with a plain port, a TLS port, DIGEST-MD5, and an AdminServer for HTTP and HTTPS.
struct Secure {
    server: Server,
    /// Its folder has `ca.pem`, `alice.*`, and keytool's self-signed `java.jks`.
    authority: Authority,
}

static SECURE: LazyLock<Secure> = LazyLock::new(|| {
    let authority = Authority::new("ours");
    let mut server = Server::builder().jaas(&format!(
        "Server {{ org.apache.zookeeper.server.auth.DigestLoginModule required \
         user_bob=\"{PASSWORD}\" user_eve=\"{PASSWORD}\"; }};"
    ));
    if version().at_least(3, 5) {
        authority.issue("alice", "IP:127.0.0.1");
        let store = format!("-keystore java.jks -storetype JKS -storepass {PASSWORD}");
        let subject = "-dname CN=java -ext SAN=ip:127.0.0.1";
        keytool(&authority, &format!("-genkeypair -keyalg EC {subject} {store} -keypass {PASSWORD}"));
        let java = keytool(&authority, &format!("-exportcert -rfc {store}"));
        server = server
            .tls(&authority)
            .file("ca.pem", fs::read_to_string(authority.certificate()).unwrap() + &java)
            .admin_server()
            .config("admin.portUnification", true)
            .config("ssl.quorum.keyStore.location", "{dir}/server.pem")
            .config("ssl.quorum.trustStore.location", "{dir}/ca.pem");
    }
    Secure { server: server.start(), authority }
});

/// Runs `keytool` in the authority's folder. Few rounds of hashing keep an unoptimised `zk` quick.
fn keytool(authority: &Authority, args: &str) -> String {
    let home = std::env::var_os("JAVA_HOME");
    let mut command =
        Command::new(home.map_or("keytool".into(), |home| Path::new(&home).join("bin/keytool")));
    command.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-J-XX:-UsePerfData", "-noprompt"]);
    command.args(
        ["mac", "keyPbe", "certPbe"].map(|part| format!("-J-Dkeystore.pkcs12.{part}IterationCount=100")),
    );
    Process::run(command.args(args.split(' ')).current_dir(authority.dir()), "").success()
}

/// The full path of one of the authority's files.
fn pki(name: &str) -> String {
    SECURE.authority.dir().join(name).display().to_string()
}

fn on_plain_port() -> Zk {
    Zk::at(SECURE.server.connect_string())
}

fn on_tls_port() -> Zk {
    Zk::at(SECURE.server.secure_addr().to_string())
}

/// Lines that show who the server takes the session for. Unlike `whoami`, they work on every version.
fn ask_identities() -> String {
    let path = unique_path();
    format!("create -e {path} x auth::cdrwa\ngetAcl --json {path}\n")
}

/// Who a run with these flags is, with a digest id cut down to its user.
#[track_caller]
fn identities(zk: &Zk, flags: &str) -> Vec<String> {
    let flags = Vec::from_iter(flags.split_whitespace());
    let output = zk.feed(&flags, ask_identities());
    if output.stderr.contains("Acl is not valid") {
        return Vec::new();
    }
    let acl = json_lines(&output.success()).remove(0)["acl"].take();
    let entries = acl.as_array().unwrap().iter().map(|entry| {
        format!(
            "{}:{}",
            entry["scheme"].as_str().unwrap(),
            entry["id"].as_str().unwrap().split(':').next().unwrap()
        )
    });
    let mut identities = Vec::from_iter(entries);
    identities.sort();
    identities
}

/// Checks that `flags` are refused as a setting that cannot be used, for this cause and with no password shown.
#[track_caller]
fn refuses(zk: &Zk, flags: &str, cause: &str) {
    let message = zk.fails(2, &format!("{flags} ls /"));
    assert!(message.contains(cause) && !message.contains("sesame"), "{flags}: no {cause:?} in {message}");
}

/// Checks that a script's session keeps its login and its watch when the connection through `proxy` is cut.
fn survives_a_reconnect(zk: &Zk, flags: &str, proxy: &znode_harness::Proxy) {
    use std::io::Write;
    let (path, log) = (unique_path(), zk.file("out", ""));
    let (mut command, out) = (zk.command(flags.split_whitespace()), fs::File::create(&log).unwrap());
    command.stderr(out.try_clone().unwrap());
    let mut run = Process::spawn(command.stdin(std::process::Stdio::piped()).stdout(out));
    let mut input = run.child().stdin.take().unwrap();
    let mut until = |lines: &str, text: &str| {
        input.write_all(lines.as_bytes()).unwrap();
        znode_harness::wait_until(text, || {
            assert_eq!(run.status(), None);
            fs::read_to_string(&log).unwrap().contains(text)
        });
    };
    until(&format!("create -e {path} first auth::cdrwa\nget -w {path}\n"), "first");
    let before = proxy.connections();
    proxy.cut();
    znode_harness::wait_until("a new connection", || proxy.connections() > before);
    until(&format!("set {path} second\nget {path}\n"), "second");
    until("", "NodeDataChanged");
    drop(input);
    assert!(run.wait().success());
}
