//! Creates missing parents, which protect a node as well as its own ACL does: the right to delete a node, and to
//! put another in its place, is its parent's to give.

use znode_proto::OpCode;

use crate::policy::{public_rights, with_public_rights};
use crate::retry::{SWEEPS, retry_briefly, with_parents};
use crate::{Acl, Client, CreateOptions, Error, ErrorKind, Op, Parents, Perms, Result, ToData, path};

/// What a session must be able to do with the children of a parent that it creates.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Needs {
    Create,
    /// Also to delete, if that can be had without letting anyone delete.
    #[cfg_attr(not(feature = "recipes"), expect(dead_code))]
    DeleteIfPossible,
    /// Also to delete: a lock that cannot be released must not be taken.
    Delete,
}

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
    /// anyone delete a node that is protected, the parent gets the node's ACL, without any right of anyone to delete. If this session could not create
    /// a child under that, its login gets all rights beside it. If it has no login, anyone may create children.
    pub async fn ensure_parents(&self, path: &str, options: &CreateOptions) -> Result<()> {
        self.ensure_parents_for(path, options, Needs::Create).await
    }

    /// Like [`ensure_parents`](Self::ensure_parents), for a session that needs this of the nearest.
    pub(crate) async fn ensure_parents_for(
        &self,
        node: &str,
        options: &CreateOptions,
        needs: Needs,
    ) -> Result<()> {
        // The parent of `/a/`, the start of a sequential name, is `/a`.
        let nearest = node.rsplit_once('/').map(|(parent, _)| parent).filter(|parent| !parent.is_empty());
        let (nearest, acl) = (nearest.unwrap_or("/"), self.acl_of_new(node, options));
        self.create_missing(nearest, |parent| async move {
            let needs = if parent == nearest { needs } else { Needs::Create };
            let options = CreateOptions::persistent().acl(self.parent_acl(parent, acl, needs).await?);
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
            let options = options.clone().acl(client.parent_acl(node, acl, Needs::Create).await?);
            client.create_with(node, "", &options).await
        };
        client.create_missing(path, create).await
    }

    pub(crate) fn acl_of_new<'a>(&'a self, node: &str, options: &'a CreateOptions) -> &'a [Acl] {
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
            let Err(error) = retry_briefly(self, || create(next)).await else {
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
        match retry_briefly(self, || self.exists(node)).await {
            Err(error) if error.kind() == ErrorKind::NoAuth => Ok(true),
            stat => Ok(stat?.is_some()),
        }
    }

    /// The ACL of a missing parent above a node with the ACL `below`.
    pub(crate) async fn parent_acl(&self, parent: &str, below: &[Acl], needs: Needs) -> Result<Vec<Acl>> {
        let rights = if needs == Needs::Create { Perms::CREATE } else { Perms::CREATE | Perms::DELETE };
        let mut acl = self.acl_policy().parent_acl(&path::under_root(self.root(), parent), below);
        if self.would_grant(parent, &acl, rights).await? {
            return Ok(acl);
        }
        let with_login = [&acl[..], &[Acl::creator(Perms::ALL)]].concat();
        match self.would_grant(parent, &with_login, rights).await {
            Ok(true) => return Ok(with_login),
            Err(error) if error.kind() != ErrorKind::InvalidAcl => return Err(error),
            _ => {}
        }
        // With no login, the server cannot tell this session from anyone else.
        if !self.would_grant(parent, &acl, Perms::CREATE).await? {
            acl = with_public_rights(&acl, public_rights(&acl) | Perms::CREATE);
        }
        if needs != Needs::Create && public_rights(below).contains(Perms::DELETE) {
            acl = with_public_rights(&acl, public_rights(&acl) | Perms::DELETE);
        }
        if needs == Needs::Delete && !self.would_grant(parent, &acl, rights).await? {
            let why = "this session could not delete its own node there: log in, or give it `d` in the ACL";
            return Err(Error::new(ErrorKind::NoAuth, why).with_path(parent));
        }
        Ok(acl)
    }

    /// Whether this session could create, and if `rights` say so delete, a child of a new node with this ACL. Only
    /// the server knows who matches an ACL, so it is asked, by a transaction that must fail.
    async fn would_grant(&self, node: &str, acl: &[Acl], rights: Perms) -> Result<bool> {
        if public_rights(acl).contains(rights) {
            return Ok(true);
        }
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
