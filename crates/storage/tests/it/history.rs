//! The changes in a running server's logs.

use znode_client::{Client, CreateOptions};
use znode_storage::{Changes, Event, Moment, Operation};

use crate::{busy, data_of, open};

fn read(changes: &mut Changes) -> Vec<String> {
    let mut lines = Vec::new();
    let mut note = |event: Event<'_>| {
        let Event::Change(change) = event else { panic!("{event:?}") };
        let before = change.before.and_then(|node| node.data()).map(String::from_utf8_lossy);
        lines.extend(
            matches!(change.operation, Operation::SetData { .. }).then(|| format!("set from {before:?}")),
        );
        lines.extend(change.taken.iter().map(|(path, _)| format!("took {path}")));
    };
    while changes.read(&mut note) {}
    lines
}

#[tokio::test]
async fn changes_know_the_value_before_and_go_on_into_new_logs() {
    let server = busy().start();
    let client = Client::connect(&server.connect_string()).await.unwrap();
    client.create("/a", "0").await.unwrap();
    client.create_with("/mine", "", &CreateOptions::ephemeral()).await.unwrap();
    let mut follower = open(data_of(&server)).changes(Some(Moment::Latest), true);
    assert_eq!(read(&mut follower), [""; 0]);
    let mut stats = Vec::new();
    for n in 1..=400 {
        stats.push(client.set("/a", n.to_string()).await.unwrap());
    }
    client.close().await.unwrap();
    let mut expected = Vec::from_iter((0..400).map(|n| format!("set from Some(\"{n}\")")));
    expected.push("took /mine".into());
    follower.refresh().unwrap();
    assert_eq!(read(&mut follower), expected);

    let folder = open(data_of(&server));
    assert_eq!(read(&mut folder.changes(Some(Moment::Zxid(stats[390].mzxid)), true)), expected[390..]);
    assert_eq!(
        read(&mut folder.changes(Some(Moment::Zxid(stats[399].mzxid)), false)),
        ["set from None", "took /mine"]
    );
    // A time takes in all the transactions of its millisecond.
    let time = stats[200].mtime;
    let last = stats.iter().rfind(|stat| stat.mtime <= time).unwrap();
    assert_eq!(folder.tree_at(Moment::Time(time)).unwrap().tree.get("/a").unwrap().stat(), *last);
}
