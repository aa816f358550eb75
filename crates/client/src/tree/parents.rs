//! Creates missing parents, which protect a node as well as its own ACL does: the right to delete a node, and to
//! put another in its place, is its parent's to give.

use znode_proto::OpCode;

use super::persist;
use crate::policy::{is_public, public_rights};
use crate::retry::{SWEEPS, with_parents};
use crate::{Acl, Client, CreateOptions, Error, ErrorKind, Op, Parents, Perms, Result, ToData, path};

impl Client {
    /// Like [`create_with`](Self::create_with), and first [creates any missing parents](Self::ensure_parents).
    ///
    /// ```
    /// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
    /// use znode_client::CreateOptions;
    ///
    /// client.create_with_parents("/services/web/host-1", "10.0.0.1", &CreateOptions::ephemeral()).await?;
    /// # Ok(()) }
    /// ```
    pub async fn create_with_parents(
        &self,
        path: &str,
        data: impl ToData,
        options: &CreateOptions,
    ) -> Result<String> {
        let data = data.to_data();
        with_parents(|| self.create_with(path, data, options), || self.ensure_parents(path, options)).await
    }

    /// Creates the missing parents of a node that is to be created with these options. They are empty, and
    /// persistent unless the client [says otherwise](Parents). The chroot must exist.
    ///
    /// A parent gets the ACL that the [policy](crate::AclPolicy) has for it. If there is none, or it would let
    /// anyone delete a node that is protected, the parent gets the node's ACL. If this session could not create
    /// a child under that, its login gets all rights beside it. If it has no login, anyone may create children.
    pub async fn ensure_parents(&self, path: &str, options: &CreateOptions) -> Result<()> {
        self.ensure_parents_for(path, options, Perms::CREATE).await
    }

    /// Like [`ensure_parents`](Self::ensure_parents), for a session that needs these rights on the nearest.
    pub(crate) async fn ensure_parents_for(
        &self,
        node: &str,
        options: &CreateOptions,
        rights: Perms,
    ) -> Result<()> {
        // The parent of `/a/`, the start of a sequential name, is `/a`.
        let nearest = node.rsplit_once('/').map(|(parent, _)| parent).filter(|parent| !parent.is_empty());
        let (nearest, acl) = (nearest.unwrap_or("/"), self.acl_of_new(node, options));
        self.create_missing(nearest, |parent| async move {
            let rights = if parent == nearest { rights } else { Perms::CREATE };
            let options = CreateOptions::persistent().acl(self.parent_acl(parent, acl, rights).await?);
            if self.parents() == Some(Parents::Container) {
                match self.create_with(parent, "", &CreateOptions::container().acl_of(&options)).await {
                    Err(error) if error.kind() == ErrorKind::Unsupported => {}
                    created => return created,
                }
            }
            self.create_with(parent, "", &options).await
        })
        .await
    }

    /// Creates whichever of `path` and its ancestors are missing, empty and of this kind. The ancestors get
    /// their ACLs as in [`ensure_parents`](Self::ensure_parents). A missing chroot is created only if `path` is `/`.
    pub async fn ensure_path(&self, path: &str, options: &CreateOptions) -> Result<()> {
        if options.is_sequential() || options.is_ephemeral() {
            let why = "the nodes of a path can be neither sequential nor ephemeral";
            return Err(Error::new(ErrorKind::InvalidArgument, why).with_path(path));
        }
        let (client, path) = if path == "/" { (&self.without_chroot(), self.root()) } else { (self, path) };
        let acl = client.acl_of_new(path, options);
        let create = |node| async move {
            if node == path {
                return client.create_with(node, "", options).await;
            }
            let options = options.clone().acl(client.parent_acl(node, acl, Perms::CREATE).await?);
            client.create_with(node, "", &options).await
        };
        client.create_missing(path, create).await
    }

    fn acl_of_new<'a>(&'a self, node: &str, options: &'a CreateOptions) -> &'a [Acl] {
        options.acl_under(self.acl_policy(), &path::under_root(self.root(), node))
    }

    /// Calls `create` for `path` and, as long as they are missing, its ancestors.
    async fn create_missing<'a, F>(&self, path: &'a str, create: impl Fn(&'a str) -> F) -> Result<()>
    where
        F: Future<Output = Result<String>>,
    {
        // Going up from the end needs no right on the part that exists.
        let mut missing = vec![path];
        let mut steps_up = path.matches('/').count() + SWEEPS;
        while let Some(&next) = missing.last() {
            if next == "/" {
                if self.root() != "/" && !self.is_there("/").await? {
                    let why = format!("the chroot {} does not exist", self.root());
                    return Err(Error::new(ErrorKind::NoNode, why).with_path(path));
                }
                missing.pop();
                continue;
            }
            let Err(error) = persist(self, || create(next)).await else {
                missing.pop();
                continue;
            };
            match (error.kind(), path::parent(next)) {
                (ErrorKind::NodeExists, _) => _ = missing.pop(),
                // The server checks the right to create before it checks whether the node is there.
                (ErrorKind::NoAuth, _) if self.is_there(next).await? => _ = missing.pop(),
                (ErrorKind::NoNode, Some(parent)) if steps_up > 0 => {
                    steps_up -= 1;
                    missing.push(parent);
                }
                _ => return Err(error),
            }
        }
        Ok(())
    }

    async fn is_there(&self, node: &str) -> Result<bool> {
        match persist(self, || self.exists(node)).await {
            Err(error) if error.kind() == ErrorKind::NoAuth => Ok(true),
            stat => Ok(stat?.is_some()),
        }
    }

    /// The ACL of a missing parent above a node with the ACL `below`, under which this session has these rights.
    async fn parent_acl(&self, parent: &str, below: &[Acl], rights: Perms) -> Result<Vec<Acl>> {
        let mut acl = self.acl_policy().parent_acl(&path::under_root(self.root(), parent), below).to_vec();
        if public_rights(&acl).contains(rights) || self.would_grant(parent, &acl, rights).await? {
            return Ok(acl);
        }
        let with_login = [&acl[..], &[Acl::creator(Perms::ALL)]].concat();
        match self.would_grant(parent, &with_login, rights).await {
            Ok(true) => return Ok(with_login),
            Err(error) if error.kind() != ErrorKind::InvalidAcl => return Err(error),
            _ => {}
        }
        // With no login, the server cannot tell this session from anyone else.
        let public = Acl::anyone(public_rights(&acl) | rights);
        acl.retain(|entry| !is_public(entry));
        acl.push(public);
        Ok(acl)
    }

    /// Whether this session could create, and if `rights` say so delete, a child of a new node with this ACL. Only
    /// the server knows who matches an ACL, so it is asked, by a transaction that must fail.
    async fn would_grant(&self, node: &str, acl: &[Acl], rights: Perms) -> Result<bool> {
        let child = path::join(node, "probe");
        let mut ops = vec![
            Op::create_with(node, "", &CreateOptions::persistent().acl(acl)),
            Op::create_with(&child, "", &CreateOptions::persistent().acl([Acl::anyone(Perms::ALL)])),
        ];
        if rights.contains(Perms::DELETE) {
            ops.push(Op::delete(&child));
        }
        ops.push(Op::check(&child, 1));
        let Err(error) = self.multi(&ops).await else { return Ok(true) };
        match error.index() {
            None | Some(0) => Err(error.of_call(OpCode::CREATE).with_path(node)),
            Some(_) => Ok(error.kind() != ErrorKind::NoAuth),
        }
    }
}
