//! The parents that are created for a protected node.

use znode_client::{Acl, Client, CreateOptions, ErrorKind, Perms};

use crate::support::{as_user, sandbox};

async fn acl(client: &Client, node: &str) -> Vec<Acl> {
    client.acl(node).await.unwrap().0
}

#[tokio::test]
async fn nobody_else_can_delete_or_replace_a_protected_node() {
    let stranger = sandbox().await;
    let owner = as_user(&stranger, "owner").await;
    let secret = CreateOptions::persistent().acl([Acl::creator(Perms::ALL)]);
    owner.create_with_parents("/vault/db/key", "x", &secret).await.unwrap();
    assert_eq!(stranger.delete("/vault/db/key").await.unwrap_err().kind(), ErrorKind::NoAuth);
    assert_eq!(stranger.create("/vault/db/other", "").await.unwrap_err().kind(), ErrorKind::NoAuth);
    for parent in ["/vault", "/vault/db"] {
        assert_eq!(acl(&owner, parent).await, [Acl::digest("owner", "secret", Perms::ALL)]);
    }

    let public = Acl::anyone(Perms::CREATE | Perms::DELETE | Perms::READ);
    let unwritable = CreateOptions::persistent().acl([public, Acl::creator(Perms::ALL)]);
    owner.create_with_parents("/shared/folder", "x", &unwritable).await.unwrap();
    assert_eq!(stranger.delete("/shared/folder").await.unwrap_err().kind(), ErrorKind::NoAuth);

    owner.create_with_parents("/open/a/b", "", &CreateOptions::persistent()).await.unwrap();
    assert_eq!(acl(&owner, "/open/a").await, [Acl::anyone(Perms::ALL)]);
}

#[tokio::test]
async fn a_parent_gains_only_what_its_maker_needs_to_create_the_node() {
    let anonymous = sandbox().await;
    let owner = as_user(&anonymous, "owner").await;
    let (read, own) = (Acl::anyone(Perms::READ), Acl::digest("owner", "secret", Perms::ALL));
    let (other, local) =
        (Acl::digest("other", "secret", Perms::ALL), Acl::new("ip", "127.0.0.1", Perms::ALL));
    let cases = [
        (&owner, vec![read.clone()], vec![read.clone(), own.clone()]),
        (&owner, vec![other.clone()], vec![other, own.clone()]),
        (&owner, vec![read.clone(), own.clone()], vec![read.clone(), own]),
        (&anonymous, vec![local.clone()], vec![local]),
        (&anonymous, vec![read], vec![Acl::anyone(Perms::READ | Perms::CREATE)]),
    ];
    for (number, (maker, node_acl, parent_acl)) in cases.into_iter().enumerate() {
        let options = CreateOptions::persistent().acl(node_acl);
        maker.create_with_parents(&format!("/{number}/a/node"), "", &options).await.unwrap();
        maker.ensure_path(&format!("/path{number}/a/node"), &options).await.unwrap();
        for parent in [format!("/{number}"), format!("/{number}/a"), format!("/path{number}/a")] {
            let (found, stat) = maker.acl(&parent).await.unwrap();
            assert_eq!((found, stat.cversion), (parent_acl.clone(), 1), "{parent}");
        }
    }
}

#[tokio::test]
async fn a_missing_chroot_is_created_only_when_it_is_asked_for() {
    let client = sandbox().await;
    let (inside, options) = (client.chroot("/a/b").unwrap(), CreateOptions::persistent());
    for node in ["/x", "/x/y"] {
        let error = inside.create_with_parents(node, "", &options).await.unwrap_err();
        assert!(error.to_string().contains("/a/b does not exist"), "{error}");
    }
    inside.ensure_path("/", &options).await.unwrap();
    assert!(client.exists("/a/b").await.unwrap().is_some());
}
