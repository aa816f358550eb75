//! Updates and counters.

use futures_util::future::try_join_all;
use znode_client::recipes::{Counter, CounterFormat, Queue, update};
use znode_client::{CreateOptions, Data, ErrorKind, Outcome};
use znode_harness::opcode;

use crate::support::{builder, proxied, sandbox};

#[tokio::test]
async fn concurrent_updates_all_count() {
    let client = sandbox().await;
    let append =
        || update(&client, "/a/b", |old| Ok(Some([old.map_or(&[][..], |data| data), b"x"].concat())));
    try_join_all((0..10).map(|_| append())).await.unwrap();
    assert_eq!(update(&client, "/a/b", |_| Ok(None::<Data>)).await.unwrap().unwrap(), "xxxxxxxxxx");

    let counter = Counter::new(&client, "/c/n");
    let mut values = try_join_all((0..20).map(|_| counter.add(1))).await.unwrap();
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(1..=20));
    assert!(!counter.compare_and_set(19, 0).await.unwrap() && counter.compare_and_set(20, 7).await.unwrap());
    assert_eq!((counter.set(i64::MAX).await.unwrap(), counter.get().await.unwrap()), (7, i64::MAX));
    assert_eq!(counter.add(1).await.unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[tokio::test]
async fn a_counter_keeps_to_its_format() {
    let client = sandbox().await;
    let counter = |format| Counter::new(&client, "/n").with_format(format);
    client.create("/n", Data::NULL).await.unwrap();
    assert_eq!(counter(CounterFormat::Int).add(-2).await.unwrap(), -2);
    assert_eq!(client.get("/n").await.unwrap().0, [255, 255, 255, 254]);
    assert_eq!(
        counter(CounterFormat::Int).set(1 << 31).await.unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
    assert_eq!(counter(CounterFormat::Long).set(1).await.unwrap_err().kind(), ErrorKind::InvalidData);
    client.set("/n", " 41\r\n").await.unwrap();
    counter(CounterFormat::Decimal).add(1).await.unwrap();
    assert_eq!(client.get("/n").await.unwrap().0, "42");
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_not_repeated() {
    let (client, proxy, direct) = proxied(builder()).await;
    let (counter, queue) = (Counter::new(&client, "/n"), Queue::new(&client, "/q"));
    counter.add(1).await.unwrap();
    let lost = proxy.lose_reply(opcode::MULTI);
    assert_eq!(counter.add(1).await.unwrap(), 2);
    assert!(lost.frame().is_some());
    assert_eq!(counter.get().await.unwrap(), 2);

    queue.push("first").await.unwrap();
    proxy.lose_reply(opcode::CREATE);
    assert_eq!(queue.push("second").await.unwrap_err().outcome(), Outcome::Unknown);
    assert_eq!(Queue::new(&direct, "/q").len().await.unwrap(), 2);
}

#[tokio::test]
async fn a_counter_in_text_is_never_taken_for_eight_bytes() {
    let client = sandbox().await;
    let counter = Counter::new(&client, "/n");
    client.create("/n", "").await.unwrap();
    for text in ["-1234567", "1234.567", "12345678"] {
        client.set("/n", text).await.unwrap();
        let error = counter.add(1).await.unwrap_err();
        assert_eq!(
            (error.kind(), client.get("/n").await.unwrap().0.to_str().unwrap()),
            (ErrorKind::InvalidData, text)
        );
        assert!(error.to_string().contains("kazoo"), "{error}");
    }
    let as_long = i64::from_be_bytes(*b"12345678");
    assert_eq!(counter.clone().with_format(CounterFormat::Long).get().await.unwrap(), as_long);
    assert_eq!(counter.with_format(CounterFormat::Decimal).add(1).await.unwrap(), 12_345_679);
    assert_eq!(
        Counter::new(&client, "/m").set(as_long).await.unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
}

#[tokio::test]
async fn nodes_and_a_chroot_are_brought_to_a_state() {
    let hosts = znode_harness::Server::shared().connect_string() + sandbox().await.root() + "/new/chroot";
    let client = builder().create_chroot(true).connect(&hosts).await.unwrap();
    let plain = CreateOptions::persistent();
    assert!(client.create_if_absent("/a/b", "1", &plain).await.unwrap());
    assert!(!client.create_if_absent("/a/b", "2", &plain).await.unwrap());
    assert_eq!(client.get("/a/b").await.unwrap().0, "1");
    assert!(
        !client.create_or_set("/a/b", "3", &plain).await.unwrap()
            && client.create_or_set("/c/d", "4", &plain).await.unwrap()
    );
    assert_eq!([client.get("/a/b").await.unwrap().0, client.get("/c/d").await.unwrap().0], ["3", "4"]);
    assert!(client.create_or_set("/a/b", "", &plain.sequential()).await.is_err());
    assert!(
        client.delete_if_present("/a/b").await.unwrap() && !client.delete_if_present("/a/b").await.unwrap()
    );
    assert_eq!(
        [
            client.delete_tree_if_present("/c").await.unwrap(),
            client.delete_tree_if_present("/c").await.unwrap()
        ],
        [2, 0]
    );
}
