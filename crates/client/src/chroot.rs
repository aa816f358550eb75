//! The one place where users' paths are checked, and the chroot is added and stripped.

use std::borrow::Cow;

use znode_proto::path::{self, PathError};

use crate::error::{ErrorKind, Fault};

/// A valid path that stands for `/`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chroot {
    /// Empty for the server's own root.
    prefix: String,
}

impl Chroot {
    pub fn new(root: &str) -> Self {
        Chroot { prefix: root.strip_suffix('/').unwrap_or(root).to_owned() }
    }

    pub fn as_str(&self) -> &str {
        if self.prefix.is_empty() { "/" } else { &self.prefix }
    }

    /// How many bytes a server path has before the user's part.
    pub fn prefix_len(&self) -> usize {
        self.prefix.len()
    }

    #[inline]
    pub fn to_server<'a>(&self, path: &'a str) -> Result<Cow<'a, str>, Fault> {
        path::validate(path).map_err(invalid)?;
        Ok(if self.prefix.is_empty() { path.into() } else { path::under_root(&self.prefix, path).into() })
    }

    /// For the start of a name. `/` keeps its slash, so that what follows stays inside the chroot.
    pub fn prefix_to_server(&self, path: &str) -> Result<String, Fault> {
        path::validate_prefix(path).map_err(invalid)?;
        Ok([&self.prefix, path].concat())
    }

    pub fn to_client<'a>(&self, server_path: &'a str) -> Result<&'a str, Fault> {
        path::strip_root(server_path, &self.prefix).ok_or_else(|| {
            Fault::new(ErrorKind::Protocol, crate::Outcome::Unknown).because("a path lies outside the chroot")
        })
    }
}

#[cold]
fn invalid(error: PathError) -> Fault {
    Fault::new(ErrorKind::InvalidPath, crate::Outcome::NotSent).caused_by(error)
}
