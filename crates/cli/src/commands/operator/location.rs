//! A subtree that may be on another cluster.

use znode_client::Client;

use crate::context::{Context, Mode};
use crate::error::{Error, Result};
use crate::launch::Target;
use crate::transfer::source::Place;

/// A subtree that the user named, and the session that reaches it.
pub(super) struct Location {
    pub place: Place,
    /// How to reach another cluster; `None` for the one in use.
    remote: Option<Target>,
    /// Whether the session was made for this command.
    is_own: bool,
}

impl Location {
    /// Opens a path in the cluster in use, `zk://HOSTS/PATH` or `profile://NAME/PATH`, to read it.
    pub async fn open(ctx: &Context, typed: &str) -> Result<Location> {
        Location::open_for(ctx, typed, false).await
    }

    /// The same, but if it is for `writes`, a cluster that is set to no-write is refused.
    pub async fn open_for(ctx: &Context, typed: &str, writes: bool) -> Result<Location> {
        let typed = typed.strip_prefix("zk://").filter(|path| path.starts_with('/')).unwrap_or(typed);
        let remote = ctx.launch.remote(typed, &ctx.out).await?;
        if writes && remote.as_ref().map_or_else(|| ctx.launch.no_write(), |(target, _)| target.no_write) {
            return Err(Error::no_write(format_args!("Copying to {typed}")));
        }
        let Some((target, path)) = remote else { return Location::local(ctx, typed).await };
        let client = target.connect().await?;
        let place = Place { client, path: path.into(), label: typed.into() };
        Ok(Location { place, remote: Some(target), is_own: true })
    }

    async fn local(ctx: &Context, typed: &str) -> Result<Location> {
        let path = ctx.path(typed)?;
        let place = Place { client: ctx.client().await?, label: path.clone(), path };
        Ok(Location { place, remote: None, is_own: false })
    }

    /// Its servers, as they were given.
    pub fn hosts(&self, ctx: &Context) -> Result<Vec<String>> {
        let address =
            self.remote.as_ref().map_or_else(|| ctx.address(), |target| Ok(target.address.clone()))?;
        Ok(address.hosts().iter().map(ToString::to_string).collect())
    }

    /// Whether later commands use its session too.
    fn is_shared(&self, ctx: &Context) -> bool {
        !self.is_own && ctx.mode != Mode::OneShot
    }

    /// Moves to a session that no later command uses, if it is not in one.
    pub async fn unshare(&mut self, ctx: &Context) -> Result<&Client> {
        if self.is_shared(ctx) {
            self.place.client = ctx.launch.target(ctx.address()?, &ctx.out).await?.connect().await?;
            self.is_own = true;
        }
        Ok(&self.place.client)
    }

    /// Ends a session of its own. One that is merely dropped ends in the background, or times out.
    pub async fn close(self) {
        if self.is_own && self.place.client.state().is_connected() {
            // It owns no nodes, so nothing rests on its end.
            let _ = self.place.client.close().await;
        }
    }
}
