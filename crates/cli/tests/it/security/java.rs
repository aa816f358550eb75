//! zkCli's properties file, its JAAS file and the JVM's flags.

use znode_harness::require_version;

use super::{PASSWORD, identities, on_plain_port, on_tls_port, pki, refuses};
use crate::support::Zk;

const DIGEST: &str = "org.apache.zookeeper.server.auth.DigestLoginModule required";

fn section(name: &str, user: &str) -> String {
    format!("{name} {{\n  {DIGEST}\n  username=\"{user}\"\n  password=\"{PASSWORD}\";\n}};\n")
}

fn with_jaas() -> Zk {
    let zk = on_plain_port();
    zk.file("jaas.conf", section("Server", "nobody") + &section("Client", "bob") + &section("Other", "eve"));
    zk
}

#[test]
fn jaas_is_found_as_zkcli_finds_it() {
    const FILE: &str = "-Xmx1g -Djava.security.auth.login.config=jaas.conf";
    const OTHER: &str = "-Dzookeeper.sasl.clientconfig=Other";
    for (client_flags, jvm_flags, flags, expected) in [
        ("", "", "--jaas jaas.conf", &["sasl:bob"][..]),
        (FILE, "", "", &["sasl:bob"]),
        (OTHER, FILE, "", &["sasl:eve"]),
        (OTHER, "-Dzookeeper.sasl.clientconfig=Client", "--jaas jaas.conf", &["sasl:bob"]),
        (OTHER, FILE, "-client-configuration client.properties", &["sasl:bob"]),
        (&format!("'{OTHER}'"), r#""-Djava.security.auth.login.config=jaas.conf""#, "", &["sasl:eve"]),
        (FILE, "-Dzookeeper.sasl.client=false", "", &[]),
    ] {
        let zk = with_jaas().env("CLIENT_JVMFLAGS", client_flags).env("JVMFLAGS", jvm_flags);
        zk.file("client.properties", "zookeeper.sasl.clientconfig Client\n");
        assert_eq!(identities(&zk, flags), expected, "{client_flags} | {jvm_flags} | {flags}");
    }
}

#[test]
fn a_servers_jvm_flags_do_not_get_in_the_way() {
    let flags = "-Djava.security.auth.login.config=server.conf -Dzookeeper.ssl.keyStore.location=/absent \
                 -Dzookeeper.ssl.quorum.keyStore.location=/absent -Dzookeeper.ssl.clientAuth=need";
    let zk = on_plain_port().env("JVMFLAGS", flags);
    zk.file("server.conf", section("Server", "nobody"));
    let output = zk.run("ls /");
    assert!(output.status.success() && output.stderr.contains("no Client section"), "{output:?}");
    refuses(&zk, "--jaas server.conf", "server.conf: there is no section Client");
}

#[test]
fn files_are_taken_as_people_save_them() {
    let zk = on_plain_port().env("JVMFLAGS", "-Dwho=bob");
    let saved = section("client", "${who}").replace('\n', " \r\n\r\n").replace("username", "userName");
    zk.file("jaas.conf", [b"\xef\xbb\xbf// f\xfcr Bob\r\n", saved.as_bytes()].concat());
    assert_eq!(identities(&zk, "--jaas jaas.conf"), ["sasl:bob"]);
    let text = "\r\n # from C:\\users\r\njava.security.auth.login.config=jaas.conf\\";
    let wide = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [text.as_bytes(), &wide] {
        zk.file("client.properties", saved);
        assert_eq!(identities(&zk, "-client-configuration client.properties"), ["sasl:bob"]);
    }

    require_version!(3, 5);
    let text = format!(
        "\u{feff}ZooKeeper.Client.Secure = TRUE \r\n\r\n# für\r\n! old\r\n  zookeeper.ssl.keystore.location : {} \t\r\n\
         zookeeper.ssl.keyStore.type=pem\r\nzookeeper.ssl.keyStore.password=\r\nanother.programs.key=1\r\n\
         zookeeper.ssl.trustStore.location=\\\r\n    {}",
        pki("alice.pem"),
        pki("ca.pem")
    );
    let zk = on_tls_port();
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        zk.file("client.properties", bytes);
        assert_eq!(identities(&zk, "-client-configuration client.properties"), ["x509:CN=alice"]);
    }
}

#[test]
fn tls_comes_from_jvm_flags_and_plain_flags_win() {
    require_version!(3, 5);
    let flags = format!(
        "-Dzookeeper.client.secure=true -Djavax.net.ssl.trustStore={} -Dzookeeper.ssl.keyStore.location={}",
        pki("ca.pem"),
        pki("alice.pem")
    );
    let zk = on_tls_port().env("CLIENT_JVMFLAGS", flags);
    assert_eq!(identities(&zk, ""), ["x509:CN=alice"]);
    assert_eq!(identities(&zk, &format!("--tls-cert {}", pki("server.pem"))), ["x509:CN=server"]);
    let zk = zk.env("JVMFLAGS", "-Dzookeeper.ssl.hostnameVerification=false");
    assert!(zk.fails(3, "--tls-server-name other.test ls /").contains("another host name"));
    // The server has no such suite.
    let zk = zk.env("JVMFLAGS", "-Dzookeeper.ssl.ciphersuites=TLS_AES_256_GCM_SHA384");
    zk.fails(3, "ls /");
}

#[test]
fn kafkas_files_and_its_shells_arguments_work() {
    require_version!(3, 5);
    let own = format!(
        "zookeeper.ssl.client.enable=true\nzookeeper.ssl.truststore.location={}\nzookeeper.ssl.keystore.location={}\n",
        pki("ca.pem"),
        pki("alice.pem")
    );
    let broker = "broker.id=1\nzookeeper.connect=elsewhere:2181\nzookeeper.set.acl=true\n\
                  zookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty\n\
                  zookeeper.ssl.enabled.protocols=TLSv1.2\nzookeeper.ssl.crl.enable=false\n\
                  zookeeper.ssl.keystore.key.password=sesame\nzookeeper.connection.timeout.ms=18000\n\
                  ssl.keystore.location=/absent\nssl.truststore.password=sesame\nssl.protocol=TLS\n\
                  request.timeout.ms=30000\nsasl.enabled.mechanisms=PLAIN\n";
    let zk =
        Zk::at("nowhere:1").env("JVMFLAGS", "-Dzookeeper.sasl.superUser=a -Dzookeeper.ssl.quorum.crl=true");
    let port = super::SECURE.server.secure_addr().port();
    for text in [own.clone(), own.clone() + broker] {
        zk.file("kafka.properties", text);
        let flags = format!("127.0.0.1:{port} -zk-tls-config-file kafka.properties");
        assert_eq!(identities(&zk, &flags), ["x509:CN=alice"]);
        assert!(zk.ok(&format!("{flags} ls /")).contains("zookeeper"));
    }
    let by_name = format!("localhost:{port} -zk-tls-config-file kafka.properties ls /");
    assert!(zk.fails(3, &by_name).contains("another host name"));
    zk.file("kafka.properties", own + "zookeeper.ssl.endpoint.identification.algorithm=\n");
    zk.ok(&by_name);
}

#[test]
fn properties_that_cannot_be_honoured_are_errors() {
    let zk = with_jaas();
    let secure = |lines: &str| format!("zookeeper.client.secure=true\n{lines}\n");
    for (text, cause) in [
        (secure("zookeeper.ssl.ocsp=true"), "client.properties: zookeeper.ssl.ocsp cannot be honoured"),
        (secure("zookeeper.ssl.crl=true"), "--tls-crl"),
        (secure("zookeeper.ssl.context.supplier.class=a.B"), "Java code"),
        (secure("zookeeper.ssl.enabledProtocols=TLSv1,TLSv1.1"), "must allow TLSv1.2 or TLSv1.3"),
        (
            secure("zookeeper.ssl.ciphersuites=TLS_RSA_WITH_AES_128_CBC_SHA"),
            "no TLS version and cipher suite",
        ),
        (
            secure("zookeeper.ssl.keyStore.location=a\nzookeeper.ssl.keyStore.type=BCFKS"),
            "JKS, PKCS12 or PEM",
        ),
        (secure("zookeeper.ssl.hostnameVerification=yes"), "must be true or false"),
        (secure("zookeeper.ssl.keyStore.pasword=sesame"), "Did you mean zookeeper.ssl.keyStore.password?"),
        (secure("zookeeper.ssl.keyStore.password=sesame\\uZ"), "line 2: a \\u escape"),
        ("zookeeper.client.secure=true # on".into(), "must be true or false"),
        ("-Dzookeeper.client.secure=true".into(), "Did you mean zookeeper.client.secure?"),
        ("export zookeeper.client.secure=true".into(), "stands before a setting"),
        (secure("zookeeper.ssl.trustStore.path=/x"), "more servers would be trusted"),
        ("zookeeper.ssl.enable=true".into(), "Did you mean zookeeper.client.secure?"),
        ("client.secure=true".into(), "Did you mean zookeeper.client.secure?"),
        ("zookeeper.ssl.client.enabled=true".into(), "Did you mean zookeeper.ssl.client.enable?"),
        (secure("zookeeper.ssl.ocsp.enable=true"), "zookeeper.ssl.ocsp.enable cannot be honoured"),
        ("zookeeper.ssl.trustStore.location=a".into(), "needs zookeeper.client.secure=true"),
        (
            "java.security.auth.login.config=jaas.conf\nzookeeper.fips-mode=true".into(),
            "forbids the DIGEST-MD5",
        ),
        ("java.security.auth.login.config=absent".into(), "absent: No such file"),
        ("jute.maxbuffer=4M".into(), "whole number"),
    ] {
        zk.file("client.properties", text);
        refuses(&zk, "-client-configuration client.properties", cause);
    }
    refuses(&zk, "-client-configuration absent", "absent: No such file");
    let zk = zk.env("JVMFLAGS", "-Dzookeeper.client.secur=true");
    refuses(&zk, "", "JVMFLAGS: zookeeper.client.secur is not a setting");
    zk.ok("version");
    let zk = zk.env("JVMFLAGS", "-Dzookeeper.ssl.keyStore.password:sesame");
    refuses(&zk, "", "zookeeper.ssl.keyStore.password… is not a setting");
}

#[test]
fn jaas_files_that_cannot_be_honoured_are_errors() {
    let zk = on_plain_port();
    let client = |modules: &str| format!("Client {{ {modules} }};");
    let kerberos =
        |options: &str| client(&format!("com.sun.security.auth.module.Krb5LoginModule required {options};"));
    for (text, cause) in [
        (section("Client", "bob").replace("\";", ";"), "jaas.conf: line 4: a quote is not closed"),
        (section("Client", "bob").repeat(2), "is there twice"),
        (section("Client", "${sesame}"), "username has a ${property} that is not set"),
        (client(""), "one login module"),
        (client(&format!("{DIGEST} password=sesame;")), "a username and a password"),
        (client("com.example.Ldap required;"), "not com.example.Ldap"),
        (kerberos("principal=a"), "useKeyTab=true"),
        (kerberos("useTicketCache=true useFirstPass=true principle=a"), "Did you mean principal?"),
    ] {
        zk.file("jaas.conf", text);
        refuses(&zk, "--jaas jaas.conf", cause);
    }
    let wide = format!("\u{feff}{}", section("Client", "bob"));
    zk.file("jaas.conf", Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes)));
    refuses(&zk, "--jaas jaas.conf", "line 1: the text is not UTF-8");
}

#[test]
fn the_buffer_size_and_the_request_timeout_count() {
    let proxy = znode_harness::Proxy::start(super::SECURE.server.addr());
    let zk = Zk::at(proxy.connect_string());
    zk.file("big", vec![b'x'; 1 << 20]);
    assert!(zk.fails(1, "set /absent --file big").contains("1048575"));
    let zk = zk.env("JVMFLAGS", "-Djute.maxbuffer=0x200000 -Dzookeeper.request.timeout=200");
    proxy.once(|frame| frame.path() == Some("/absent"), znode_harness::Action::Drop);
    let output = zk.run("set /absent --file big");
    assert!(output.stderr.contains("timed out"), "{output:?}");
}
