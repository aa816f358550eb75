//! Choosing among the instances of a service.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Form, Instance};
use crate::recipes::Cache;
use crate::{Result, lock};

/// How [`Service::pick`] chooses.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum Strategy {
    /// Each in turn.
    #[default]
    RoundRobin,
    /// Any.
    Random,
    /// The same one, until it goes or is marked as failing.
    Sticky,
}

/// The live instances of one service. While the client is cut off, it has the last that were known. Once
/// it is no longer followed, as when the session has ended, it gives that error in their place.
pub struct Service {
    cache: Cache,
    form: Form,
    filter: Box<dyn Fn(&Instance) -> bool + Send + Sync>,
    strategy: Strategy,
    /// The instances, as of a revision of the cache.
    decoded: Mutex<Option<(u64, Arc<[Instance]>)>>,
    choice: Mutex<Choice>,
}

#[derive(Default)]
struct Choice {
    turn: usize,
    /// The id of the last.
    last: Option<String>,
    /// By id: since when, and for how long.
    failing: HashMap<String, (Instant, Duration)>,
}

impl Service {
    pub(super) fn new(cache: Cache, form: Form) -> Service {
        let choice = Choice { turn: fastrand::usize(..), ..Choice::default() }.into();
        Service {
            cache,
            form,
            filter: Box::new(|_| true),
            strategy: Strategy::default(),
            decoded: Mutex::new(None),
            choice,
        }
    }

    /// Leaves out the instances that `filter` refuses.
    #[must_use]
    pub fn with_filter(self, filter: impl Fn(&Instance) -> bool + Send + Sync + 'static) -> Self {
        Service { filter: Box::new(filter), decoded: Mutex::new(None), ..self }
    }

    /// Sets how [`pick`](Self::pick) chooses.
    #[must_use]
    pub fn with_strategy(self, strategy: Strategy) -> Self {
        Service { strategy, ..self }
    }

    /// The enabled instances that pass the filter.
    pub fn instances(&self) -> Result<Arc<[Instance]>> {
        self.cache.error().map_or(Ok(()), Err)?;
        let mut decoded = lock(&self.decoded);
        let revision = self.cache.revision();
        decoded.take_if(|(of, _)| *of != revision);
        let (_, instances) = decoded.get_or_insert_with(|| {
            let nodes = self.cache.nodes();
            let all = nodes.iter().filter_map(|node| self.form.decode(node.path(), node.data()));
            (revision, all.filter(|instance| instance.enabled && (self.filter)(instance)).collect())
        });
        Ok(instances.clone())
    }

    /// One of the [`instances`](Self::instances), by default each in turn; `None` if there are none.
    pub fn pick(&self) -> Result<Option<Instance>> {
        let all = self.instances()?;
        let Choice { turn, last, failing } = &mut *lock(&self.choice);
        failing.retain(|_, (since, time)| since.elapsed() < *time);
        let mut usable = Vec::from_iter(all.iter().filter(|instance| !failing.contains_key(&instance.id)));
        if usable.is_empty() {
            usable.extend(all.iter());
        }
        *turn = if self.strategy == Strategy::Random { fastrand::usize(..) } else { turn.wrapping_add(1) };
        let next = turn.checked_rem(usable.len()).map(|turn| usable[turn]);
        if self.strategy != Strategy::Sticky {
            return Ok(next.cloned());
        }
        let picked = usable.into_iter().find(|instance| Some(&instance.id) == last.as_ref()).or(next);
        *last = picked.map(|instance| instance.id.clone());
        Ok(picked.cloned())
    }

    /// Has [`pick`](Self::pick) pass over an instance for this long, unless all are failing. Only this handle knows.
    pub fn mark_failing(&self, instance: &Instance, time: Duration) {
        lock(&self.choice).failing.insert(instance.id.clone(), (Instant::now(), time));
    }

    /// The cache of the instances' nodes, which has their [events](Cache::events) and says whether it
    /// [is stale](Cache::is_stale).
    pub fn cache(&self) -> &Cache {
        &self.cache
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service")
            .field("cache", &self.cache)
            .field("strategy", &self.strategy)
            .finish_non_exhaustive()
    }
}
