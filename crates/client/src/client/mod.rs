//! The handle that users call, and its views.

mod ensemble;
mod multi;
mod nodes;
mod request;
mod session;
mod watches;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::chroot::Chroot;
use crate::session::Command;
use crate::shared::Shared;
use crate::{Acl, AclPolicy, Builder, Error, Parents, Result};

/// Closes the session when the last handle goes.
struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.inbox.send(Command::Leave { keep_session: false, done: None });
    }
}

#[derive(Clone)]
struct View {
    shared: Arc<Shared>,
    /// `None` in the client's own background work, which must not keep it open.
    _owner: Option<Arc<Owner>>,
    chroot: Chroot,
    timeout: Option<Duration>,
    /// The only session that this handle acts in; 0 for any.
    pin: i64,
    /// With the server's paths.
    acls: Arc<AclPolicy>,
    parents: Option<Parents>,
    has_small_nodes: bool,
}

/// A handle to a ZooKeeper session.
///
/// Clones are cheap and share the session. Dropping the last one closes it in the background; await
/// [`close`](Self::close) before a program ends, so that its ephemeral nodes go at once.
///
/// Calls do nothing until they are polled, and reach the server in the order in which they were first
/// polled, so any number can be in flight. One that is dropped before it was written sends nothing.
#[derive(Clone)]
pub struct Client(Arc<View>);

impl Client {
    /// Connects to `host[:port],…[/chroot]` with the default settings.
    pub async fn connect(connect_string: &str) -> Result<Client> {
        Builder::default().connect(connect_string).await
    }

    /// Settings for a client.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// `acls` has the server's paths.
    pub(crate) fn new(
        shared: Arc<Shared>,
        chroot: Chroot,
        timeout: Option<Duration>,
        acls: AclPolicy,
        parents: Option<Parents>,
    ) -> Self {
        let _owner = Some(Arc::new(Owner(shared.clone())));
        Client(Arc::new(View {
            shared,
            _owner,
            chroot,
            timeout,
            pin: 0,
            acls: acls.into(),
            parents,
            has_small_nodes: false,
        }))
    }

    fn view(&self, change: impl FnOnce(&mut View)) -> Client {
        let mut view = View::clone(&self.0);
        change(&mut view);
        Client(Arc::new(view))
    }

    /// A handle to the same session that sees the node `path` as `/`. The node is not created.
    pub fn chroot(&self, path: &str) -> Result<Client> {
        let root = self.0.chroot.to_server(path).map_err(|fault| Error::from(fault).with_path(path))?;
        Ok(self.view(|view| view.chroot = Chroot::new(&root)))
    }

    /// A handle to the same session that sees the server's whole tree.
    #[must_use]
    pub fn without_chroot(&self) -> Client {
        self.view(|view| view.chroot = Chroot::default())
    }

    /// The server's path of the node that this handle sees as `/`.
    pub fn root(&self) -> &str {
        self.0.chroot.as_str()
    }

    /// A handle to the same session whose calls each have this deadline, or with `None` have none.
    ///
    /// Unlike a timeout around the future, it tells by [`Error::outcome`] whether the request was sent.
    #[must_use]
    pub fn with_timeout(&self, timeout: impl Into<Option<Duration>>) -> Client {
        self.view(|view| view.timeout = timeout.into())
    }

    /// The deadline of this handle's calls.
    pub fn timeout(&self) -> Option<Duration> {
        self.0.timeout
    }

    /// A handle to the same session with this policy in place of its own: see [`Builder::acl_policy`].
    pub fn with_acl_policy(&self, policy: AclPolicy) -> Result<Client> {
        let acls = policy.on_server(&self.0.chroot)?.into();
        Ok(self.view(|view| view.acls = acls))
    }

    /// The ACL that this handle's [policy](AclPolicy) has for a node, if it covers it.
    pub fn default_acl(&self, path: &str) -> Option<&[Acl]> {
        self.0.acls.acl(&self.0.chroot.to_server(path).ok()?)
    }

    pub(crate) fn acl_policy(&self) -> &AclPolicy {
        &self.0.acls
    }

    /// A handle to the same session that creates missing parents as this kind of node, and so do the recipes
    /// that it is given to.
    #[must_use]
    pub fn with_parents(&self, parents: Parents) -> Client {
        self.view(|view| view.parents = Some(parents))
    }

    /// The kind of parents that was chosen for this handle, if one was.
    pub fn parents(&self) -> Option<Parents> {
        self.0.parents
    }

    /// A handle to the same session for reading nodes that are known to hold a few kilobytes at most. Its
    /// [`get`](Self::get)s that wait side by side always share a request, which is many times faster.
    ///
    /// The server builds the replies of up to 1,024 such reads in memory. If the nodes are large after all, that can
    /// exhaust its heap. For nodes of any size, use [`get_many`](Self::get_many).
    #[must_use]
    pub fn with_small_nodes(&self) -> Client {
        self.view(|view| view.has_small_nodes = true)
    }

    /// Undoes [`with_small_nodes`](Self::with_small_nodes).
    pub(crate) fn with_any_nodes(&self) -> Client {
        self.view(|view| view.has_small_nodes = false)
    }

    pub(crate) fn merges_reads(&self) -> bool {
        self.0.shared.merges_reads
    }

    /// How many bytes of requests the link has shown that it carries in good time.
    pub(crate) fn send_window(&self) -> usize {
        self.0.shared.state_cell.send_window.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// A handle that acts only in the current session, even if the client
    /// [renews](Builder::renew_session) its sessions: once that one is over, its calls and watches fail
    /// with [`SessionExpired`](crate::ErrorKind::SessionExpired). Use it for work that rests on an
    /// ephemeral node.
    #[must_use]
    pub fn pin_session(&self) -> Client {
        self.view(|view| view.pin = self.session_id())
    }

    /// The runtime of the session's task. Clean-up that must outlive a dropped future can run there.
    pub fn runtime(&self) -> &tokio::runtime::Handle {
        &self.0.shared.runtime
    }

    /// The largest request that may be sent: see [`Builder::max_request_size`].
    pub fn max_request_size(&self) -> usize {
        self.0.shared.max_request
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("session", &format_args!("{:#x}", self.session_id()))
            .field("state", &self.state())
            .field("root", &self.root())
            .finish()
    }
}
