//! Whether a server enforces hard limits. No request tells, so it is tried on a node that is never created.

use znode_client::{Acl, Client, CreateOptions, ErrorKind, Op, Perms, path};

use super::{LIMITS, Limit, Limits, ROOT, STATS, Usage};

/// `None` if this session may not create a node below any of `parents`, which are the server's paths.
pub(super) async fn is_enforced(server: &Client, parents: &[&str]) -> znode_client::Result<Option<bool>> {
    for parent in parents {
        let node = path::join(parent, &format!("zk-quota-probe-{:x}", fastrand::u64(..)));
        match is_enforced_at(server, &node).await {
            Err(error) if matches!(error.kind(), ErrorKind::NoAuth | ErrorKind::NoNode) => {}
            answer => return answer.map(Some),
        }
    }
    Ok(None)
}

async fn is_enforced_at(server: &Client, node: &str) -> znode_client::Result<bool> {
    let home = path::under_root(ROOT, node);
    let [limits_node, stats_node] = [LIMITS, STATS].map(|name| path::join(&home, name));
    let mut limits = Limits::default();
    limits.set(Limit::HardBytes, Some(1));
    // If this is interrupted, the quota goes with the session.
    let open = [Acl::anyone(Perms::ALL)];
    let ephemeral = CreateOptions::ephemeral().acl(open.clone());
    let quota = [
        Op::create_with(&home, "", &CreateOptions::container().acl(open)),
        Op::create_with(&limits_node, limits.to_string(), &ephemeral),
        Op::create_with(&stats_node, Usage::default().to_string(), &ephemeral),
    ];
    server.multi(&quota).await?;
    let tried = server.multi(&[Op::create_with(node, "too much", &ephemeral), Op::check(node, 1)]).await;
    server.multi(&[limits_node, stats_node, home].map(Op::delete)).await?;
    match tried {
        Err(error) if error.kind() == ErrorKind::QuotaExceeded => Ok(true),
        Err(error) if error.index() != Some(1) => Err(error),
        _ => Ok(false),
    }
}
