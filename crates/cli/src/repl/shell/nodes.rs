//! Child names for completion, fetched without making the editor wait.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reedline::CompletionStatus;
use tokio::runtime::Handle;
use znode_client::Children;
use znode_transfer::Subtree;

use crate::context::{Context, resolve};
use crate::lock;

/// How long a server gets to answer.
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a listing is used for.
const FRESH: Duration = Duration::from_secs(3);

/// Shared by the shell, which says where it stands, and the editor's thread.
#[derive(Clone, Default)]
pub(super) struct Nodes(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The tree, and where to read it.
    source: Option<(Subtree, Handle)>,
    cwd: String,
    listing: Option<Fetched>,
    /// Tells the reply that is awaited from those that are no longer wanted.
    request: u64,
}

struct Fetched {
    parent: String,
    /// The names, sorted, and when they came; `None` while they are on their way.
    names: Option<(Arc<Children>, Instant)>,
    /// Whether the editor has been told that they came.
    announced: bool,
}

impl Nodes {
    /// Forgets what was fetched, as a command may have changed it.
    pub fn reset(&self, ctx: &Context) {
        let live = ctx.open_client().map(|client| Subtree::live(&client.with_timeout(TIMEOUT), "/"));
        let tree = ctx.offline.as_ref().map(|offline| offline.root().clone()).or(live);
        let (source, cwd) = (tree.map(|tree| (tree, Handle::current())), ctx.cwd());
        let mut state = lock(&self.0);
        *state = State { source, cwd, listing: None, request: state.request + 1 };
    }

    /// The children of the node that was typed, or `None` if they are on their way. A failure gives none.
    pub fn children(&self, typed: &str) -> Option<Arc<Children>> {
        let mut state = lock(&self.0);
        let parent = resolve(Some(&state.cwd), if typed.is_empty() { "." } else { typed }, true);
        match state.listing.as_ref().filter(|listing| listing.parent == parent).map(|listing| &listing.names)
        {
            Some(None) => return None,
            Some(Some((names, at))) if at.elapsed() < FRESH => return Some(names.clone()),
            _ => {}
        }
        let Some((tree, runtime)) = state.source.clone() else {
            return Some(Arc::default());
        };
        state.request += 1;
        state.listing = Some(Fetched { parent: parent.clone(), names: None, announced: false });
        let (nodes, request) = (self.clone(), state.request);
        runtime.spawn(async move {
            let (names, _) = tree.at(parent).children().await.unwrap_or_default();
            let mut state = lock(&nodes.0);
            if state.request == request
                && let Some(listing) = &mut state.listing
            {
                listing.names = Some((Arc::new(names), Instant::now()));
            }
        });
        None
    }

    pub fn status(&self) -> CompletionStatus {
        match &mut lock(&self.0).listing {
            Some(Fetched { names: None, .. }) => CompletionStatus::Pending,
            Some(Fetched { announced: announced @ false, .. }) => {
                *announced = true;
                CompletionStatus::Ready
            }
            _ => CompletionStatus::Idle,
        }
    }
}
