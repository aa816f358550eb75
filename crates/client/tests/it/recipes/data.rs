//! Updates and counters.

use futures_util::future::try_join_all;
use znode_client::recipes::{Counter, CounterFormat, Queue, update};
use znode_client::{Data, ErrorKind, Outcome};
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
async fn a_write_whose_reply_is_lost_is_reported_and_not_repeated() {
    let (client, proxy, direct) = proxied(builder()).await;
    let (counter, queue) = (Counter::new(&client, "/n"), Queue::new(&client, "/q"));
    counter.add(1).await.unwrap();
    proxy.lose_reply(opcode::SET_DATA);
    assert_eq!(counter.add(1).await.unwrap_err().outcome(), Outcome::Unknown);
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
