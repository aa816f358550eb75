//! TLS, SASL and a digest credential together, with an eye on all that the client says.

use std::fs::{self, File};

use znode_client::sasl::DigestMd5;
use znode_harness::{Proxy, Scratch, require_version};

use super::fixture::SECURE;
use super::{identities, survives_a_reconnect};
use crate::support::builder;

#[tokio::test]
async fn secrets_stay_out_of_debug_output_errors_and_traces() {
    require_version!(3, 5);
    let dir = Scratch::create();
    let log = dir.path().join("log");
    // While there is only one subscriber, another test's thread can turn a call site off for it.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    let _tracing =
        tracing::subscriber::set_default(subscriber.with_writer(File::create(&log).unwrap()).finish());

    let key = fs::read_to_string(&SECURE.alice.store).unwrap();
    let settings = super::tls::alice().identity_pem(&key, &key);
    let (tls, sasl) = (settings.clone().build().unwrap(), DigestMd5::new("bob", "pässword"));
    let login = builder().tls(tls.clone()).sasl(sasl.clone()).auth("digest", "carol:carol-password");
    let proxy = Proxy::start(SECURE.server.secure_addr());
    let client = login.connect(&proxy.connect_string()).await.unwrap();
    assert_eq!(identities(&client).await[1..], ["sasl:bob", "x509:CN=alice"]);
    survives_a_reconnect(&client, &proxy).await;

    let errors = [
        login
            .clone()
            .sasl(DigestMd5::new("bob", "wrong-password"))
            .connect(&proxy.connect_string())
            .await
            .err(),
        client.add_auth("unknown", "odd-password").await.err(),
        settings
            .clone()
            .identity_pem(&key, key.replacen("-----\n", "-----\n!", 1))
            .build()
            .err()
            .map(Into::into),
    ]
    .map(Option::unwrap);
    let said = format!("{settings:?} {tls:?} {sasl:?} {login:?} {client:?} {errors:?}");
    let said = said + &fs::read_to_string(&log).unwrap();
    assert!(said.contains("connection lost"), "{said}");
    let bytes = format!("{:?}", b"ssword").replace(['[', ']'], "");
    for secret in ["ssword", &bytes, &key.lines().nth(2).unwrap()[..20]] {
        assert!(!said.contains(secret), "{secret} is in {said}");
    }
}
