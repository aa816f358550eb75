//! The less usual forms of caches, registrations and discovery.

use std::time::Duration;

use znode_client::recipes::{
    Cache, CacheEvent, CacheOptions, Codec, CodecError, Counter, Discovery, Instance, Registration,
    RegistrationOptions, Strategy,
};
use znode_harness::{Action, eventually, require_version};

use super::{count, is_created, until_count};
use crate::support::{builder, cut_off, expire_in_outage, in_time, plant, proxied, sandbox};

#[tokio::test]
async fn a_cache_leaves_out_what_is_filtered_the_data_and_receipts() {
    let client = sandbox().await;
    plant(&client, ["/a", "/a/x", "/a/locks", "/a/locks/y"].map(|path| (path.to_owned(), 8))).await;
    for (turn, options) in
        [CacheOptions::tree(), CacheOptions::tree().one_shot_watches()].into_iter().enumerate()
    {
        let cache = Cache::filtered(&client, "/a", &options.without_data(), |path| !path.ends_with("/locks"));
        cache.ready().await.unwrap();
        let mut events = cache.events();
        client.create(&format!("/a/locks/{turn}"), "").await.unwrap();
        Counter::new(&client, "/a/x").add(1).await.unwrap();
        cache.sync().await.unwrap();
        let created = std::iter::from_fn(|| events.try_recv().unwrap()).filter_map(|event| match event {
            CacheEvent::Created(node) => {
                Some((node.path().to_owned(), node.data().is_null(), node.stat().data_length))
            }
            _ => None,
        });
        assert_eq!(Vec::from_iter(created), [("/a".into(), true, 8), ("/a/x".into(), true, 8)]);
    }
}

#[tokio::test]
async fn a_plain_sequential_name_survives_a_lost_reply_and_is_new_in_a_new_session() {
    let (client, proxy, direct) = proxied(builder().renew_session(true)).await;
    direct.create("/set", "").await.unwrap();
    let options = RegistrationOptions::new().plain_sequential();
    let first = Registration::with_options(&client, "/set/member_", "a", &options);
    assert_eq!(first.registered().await.unwrap(), "/set/member_0000000000");
    proxy.once(is_created, Action::Cut);
    let second = Registration::with_options(&client, "/set/member_", "b", &options);
    assert_eq!(
        (&*in_time(second.registered()).await.unwrap(), count(&direct, "/set").await),
        ("/set/member_0000000001", 2)
    );
    first.close().await.unwrap();
    expire_in_outage(&client, &proxy).await;
    eventually("a new name", async || second.registered().await.unwrap() == "/set/member_0000000002").await;
    drop(second);
    until_count(&direct, "/set", 0).await;
}

#[tokio::test]
async fn a_registration_with_a_time_to_live_is_touched_and_goes_when_that_stops() {
    require_version!(3, 6);
    let (client, proxy, direct) = proxied(builder()).await;
    let options = RegistrationOptions::new().ttl(Duration::from_millis(900));
    let kept = Registration::with_options(&client, "/me", "here", &options);
    kept.registered().await.unwrap();
    eventually("the touches", async || {
        direct.exists("/me").await.unwrap().is_some_and(|stat| stat.version >= 3)
    })
    .await;
    cut_off(&client, &proxy).await;
    until_count(&direct, "/", 0).await;
    proxy.accept();
    until_count(&direct, "/", 1).await;
}

struct PortOnly;

impl Codec<Instance> for PortOnly {
    fn encode(&self, instance: &Instance) -> Result<Vec<u8>, CodecError> {
        Ok(instance.port.ok_or("no port")?.to_string().into())
    }

    fn decode(&self, data: &[u8]) -> Result<Instance, CodecError> {
        let mut instance = Instance::new("web", "localhost", str::from_utf8(data)?.parse()?);
        instance.id = str::from_utf8(data)?.into();
        Ok(instance)
    }
}

#[tokio::test]
async fn discovery_has_a_codec_a_filter_strategies_and_failing_instances() {
    let client = sandbox().await;
    let discovery = Discovery::new(&client, "/d").with_codec(PortOnly);
    let instances = (1..=4).map(|port| discovery.register(Instance::new("web", "localhost", port)));
    let registered = futures_util::future::try_join_all(instances).await.unwrap();
    assert_eq!(client.get(&registered[0].registration().registered().await.unwrap()).await.unwrap().0, "1");
    for (strategy, different) in [(Strategy::RoundRobin, 3), (Strategy::Random, 3), (Strategy::Sticky, 1)] {
        let service = discovery
            .watch("web")
            .await
            .unwrap()
            .with_filter(|instance| instance.port != Some(4))
            .with_strategy(strategy);
        let ports = || {
            std::collections::BTreeSet::from_iter(
                (0..300).map(|_| service.pick().unwrap().unwrap().port.unwrap()),
            )
        };
        assert!(ports().len() == different && !ports().contains(&4));
        let failing = service.pick().unwrap().unwrap();
        service.mark_failing(&failing, Duration::MAX);
        assert!(!ports().contains(&failing.port.unwrap()));
        service
            .instances()
            .unwrap()
            .iter()
            .for_each(|instance| service.mark_failing(instance, Duration::MAX));
        assert_eq!(ports().len(), different);
    }
}
