//! Compares a source with its destination, and lists the writes that make them alike.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use futures_util::future::try_join;
use znode_client::{ANY_VERSION, Acl, ErrorKind, Op, Perms, path};

use super::access::{is_public, is_unfinished, working_acl};
use super::plan::{Create, SetAcl, SetData};
use super::{Change, CopyOptions, Counters, Existing, Plan, counter, overlap};
use crate::join::{Join, Lookups, Pair, Right};
use crate::meanwhile::Meanwhile;
use crate::record::is_within;
use crate::records::{Records, Scope, catch_up};
use crate::{
    Cause, Destination, Error, Failure, Found, Mode, Node, Observer, Result, Subtree, quotas, same_acl,
};

/// What a request has beside its operation: an id and an opcode.
const REQUEST_HEADER: usize = 8;
/// What an operation has only in a multi.
const MULTI_HEADER: usize = 9;

/// A node whose subtree is being planned.
struct Frame {
    path: String,
    rest: Rest,
}

/// What is left to plan for a node after its subtree.
enum Rest {
    Copy {
        final_acl: Option<Vec<Acl>>,
        source_counter: u32,
        children_need: u32,
        counter: u32,
    },
    /// It is deleted, unless something below it has to stay.
    Extra {
        version: i32,
        stays: bool,
    },
}

/// Reads the whole source, and writes nothing to the destination.
pub struct Planner<'a> {
    join: Join,
    meanwhile: Option<Meanwhile>,
    destination: &'a Destination,
    options: &'a CopyOptions,
    observer: &'a dyn Observer,
    plan: Plan,
    /// The changes of a dry run that are yet to be shown.
    shown: VecDeque<(String, Change)>,
    frames: Vec<Frame>,
    /// The counter that has furthest to go.
    longest: (u32, String),
}

impl<'a> Planner<'a> {
    /// Checks that the copy can be made at all, and starts to read.
    pub async fn start(
        source: &Subtree,
        destination: &'a Destination,
        options: &'a CopyOptions,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let recursive = options.recursive;
        catch_up(&destination.client).await?;
        check_chroot(destination).await?;
        let mut meanwhile = None;
        let mut found = quotas::Quotas::new();
        if recursive {
            overlap::check(source, destination, options).await?;
            (meanwhile, found) = try_join(Meanwhile::start(source), quotas::read(source)).await?;
        }
        let mut left = Records::read(source, Scope { acls: options.acl.is_none(), recursive }).await?;
        left.add_quotas(found);
        let right = if recursive && options.existing == Existing::Mirror {
            Right::Whole(Records::read_or_empty(&destination.tree, Scope { acls: true, recursive }).await?)
        } else {
            Right::Lookups(Lookups::new(destination.clone()))
        };
        Ok(Planner {
            join: Join::new(left.facing(&destination.tree), right),
            meanwhile,
            destination,
            options,
            observer,
            plan: Plan::default(),
            shown: VecDeque::new(),
            frames: Vec::new(),
            longest: (0, String::new()),
        })
    }

    /// Plans up to the next change of a dry run, and gives it with its node's name. It gives `None` when all is planned.
    pub async fn next_change(&mut self) -> Result<Option<(String, Change)>> {
        while self.shown.is_empty() {
            let pair = self.join.next().await?;
            self.leave_all_but_ancestors(pair.as_ref().map(|pair| pair.path.as_str()))?;
            let Some(pair) = pair else { break };
            self.observer.advanced(1);
            self.enter(pair)?;
            self.plan.spill().await?;
        }
        Ok(self.shown.pop_front())
    }

    /// Plans all that is left.
    pub async fn finish(mut self) -> Result<Plan> {
        while self.next_change().await?.is_some() {}
        self.plan.summary.left_out = self.join.left.left_out;
        self.check_counters()?;
        if let Some(meanwhile) = self.meanwhile {
            self.plan.summary.changed_meanwhile = meanwhile.count().await?;
        }
        Ok(self.plan)
    }

    fn enter(&mut self, Pair { path, left, right }: Pair) -> Result<()> {
        let target = self.destination.locate(&path);
        let rest = match (left, right) {
            (Some(Found::Unreadable(why)), _) => self.fail_in_source(&path, Cause::Unreadable(why)),
            (Some(Found::Node(node)), _) if node.is_masked() && self.options.acl.is_none() => {
                self.fail_in_source(&path, Cause::Masked)
            }
            (_, Some(Found::Unreadable(why))) => {
                self.keep_parent();
                self.fail(&target, "it exists, and cannot be read", Cause::Unreadable(why))
            }
            (Some(Found::Node(_)), Some(Found::Ephemeral)) => {
                self.fail(&target, "not copied", Cause::EphemeralInPlace)
            }
            (Some(Found::Node(node)), Some(Found::Node(old))) => Some(self.copy(&target, node, Some(old))?),
            (Some(Found::Node(node)), None) => match self.check_size(&target, &node) {
                Ok(()) => Some(self.copy(&target, node, None)?),
                Err(cause) => self.fail(&target, "not created, nor anything below it", cause),
            },
            (_, Some(Found::Node(old))) if self.options.existing == Existing::Mirror => {
                Some(Rest::Extra { version: version(&old), stays: false })
            }
            (_, Some(Found::Ephemeral)) => {
                self.keep_parent();
                None
            }
            _ => None,
        };
        match rest {
            Some(rest) => self.frames.push(Frame { path, rest }),
            None => self.join.skip_below(&path),
        }
        Ok(())
    }

    fn fail_in_source(&mut self, relative: &str, cause: Cause) -> Option<Rest> {
        self.plan.summary.failed += 1;
        let name = self.join.left.tree.name_of_relative(relative);
        self.observer.failed(Failure { name, outcome: "not copied", cause });
        None
    }

    fn fail(&mut self, target: &str, outcome: &'static str, cause: Cause) -> Option<Rest> {
        self.plan.summary.failed += 1;
        self.observer.failed(Failure { name: self.destination.tree.name(target), outcome, cause });
        None
    }

    /// Whether a request can set the data, which takes fewer bytes than to create the node with it.
    fn check_size(&self, target: &str, node: &Node) -> Result<(), Cause> {
        let (client, limit) = (&self.destination.client, self.destination.client.max_request_size());
        if node.data.len() <= limit / 2 {
            return Ok(());
        }
        let size = REQUEST_HEADER + client.op_size(&Op::set(target, "")) + node.data.len() - MULTI_HEADER;
        if size <= limit {
            return Ok(());
        }
        let why = format_args!("{size} bytes, and the limit is {limit}");
        Err(Cause::Refused(znode_client::Error::new(ErrorKind::RequestTooLarge, why)))
    }

    fn keep_parent(&mut self) {
        if let Some(Frame { rest: Rest::Extra { stays, .. }, .. }) = self.frames.last_mut() {
            *stays = true;
        }
    }

    fn copy(&mut self, target: &str, mut node: Node, old: Option<Node>) -> Result<Rest> {
        let acl = match self.options.acl.clone().or(node.acl.take()) {
            Some(acl) => acl,
            None => self.default_acl(target, &node, old.as_ref())?,
        };
        if let Some(Frame { rest: Rest::Copy { source_counter, children_need, counter, .. }, .. }) =
            self.frames.last_mut()
        {
            *children_need = counter::needed_by(path::name(target), *source_counter).max(*children_need);
            *counter = counter.saturating_add(old.is_none().into());
        }
        if let Some(limits) = node.quota.take().filter(|_| self.options.recursive) {
            self.plan.quotas.push((target.into(), limits.into()));
        }
        let (source_counter, counter) = (node.sequence, old.as_ref().map_or(0, |old| old.sequence));
        let final_acl = match old {
            None => self.create(target, node, acl)?,
            Some(old) => self.update(target, node, acl, old)?,
        };
        Ok(Rest::Copy { final_acl, source_counter, children_need: 0, counter })
    }

    /// For a node of an export without ACLs. One that is there already, finished and alike, keeps its own.
    fn default_acl(&mut self, target: &str, node: &Node, old: Option<&Node>) -> Result<Vec<Acl>> {
        let acl = self.destination.client.default_acl(target).ok_or_else(|| Error::NoAcl(target.into()))?;
        let own = old.filter(|old| old.data == node.data).and_then(|old| old.acl.as_deref());
        let acl = own.filter(|own| !is_unfinished(own)).unwrap_or(acl);
        self.plan.names_creator |= acl.iter().any(|entry| entry.scheme == "auth");
        Ok(acl.to_vec())
    }

    /// Returns the ACL that is yet to be set, if any.
    fn create(&mut self, target: &str, node: Node, acl: Vec<Acl>) -> Result<Option<Vec<Acl>>> {
        self.plan.summary.created += 1;
        if self.frames.is_empty() && !self.options.dry_run {
            self.plan.new_top = Some(acl.clone());
        }
        if self.is_shown(target, Change::Create) {
            return Ok(None);
        }
        // A later run must be able to read it and its unmasked ACL, and this one to add and remove children.
        let mut needs = Perms::READ;
        if acl.iter().any(|entry| entry.scheme == "digest") {
            needs = needs | Perms::ADMIN;
        }
        if node.is_parent || node.sequence > 0 {
            needs = needs | Perms::CREATE | Perms::DELETE;
        }
        // Setting data takes fewer bytes than creating it, so the largest nodes need both steps.
        let client = &self.destination.client;
        let is_large = node.data.len() > client.max_request_size() / 2;
        let (first_acl, final_acl) = if is_public(&acl, needs) && !is_large {
            (acl, None)
        } else {
            (self.working_acl(acl.clone()), Some(acl))
        };
        let mode = if self.options.keeps_modes { node.mode } else { Mode::Persistent };
        let mut create = Create { path: target.into(), data: node.data, acl: first_acl, mode };
        if is_large {
            let data = std::mem::take(&mut create.data);
            self.plan.fillings.push(&SetData { path: target.into(), data, version: 0 })?;
        }
        self.plan.creations.push(&create)?;
        Ok(final_acl)
    }

    /// Returns the ACL that is yet to be set, if any.
    fn update(&mut self, target: &str, node: Node, acl: Vec<Acl>, old: Node) -> Result<Option<Vec<Acl>>> {
        let (is_masked, version) = (old.is_masked(), version(&old));
        let old_acl = old.acl.unwrap_or_default();
        let (new_data, new_acl) = (node.data != old.data, !same_acl(&acl, &old_acl));
        let is_ours = new_acl && is_unfinished(&old_acl);
        match self.options.existing {
            _ if !new_data && !new_acl => self.plan.summary.unchanged += 1,
            Existing::Keep if !is_ours => self.plan.summary.kept += 1,
            _ if is_masked => _ = self.fail(target, "it exists, and cannot be compared", Cause::Masked),
            Existing::Report if !is_ours => {
                self.fail(target, "not replaced", Cause::Differs { data: new_data, acl: new_acl });
            }
            _ => {
                if new_data && let Err(cause) = self.check_size(target, &node) {
                    self.fail(target, "its data was not set", cause);
                    return Ok(None);
                }
                self.plan.summary.updated += 1;
                if self.is_shown(target, Change::Update { data: new_data, acl: new_acl }) {
                    return Ok(None);
                }
                if new_acl && (new_data || !is_ours) {
                    // Until the data is replaced, neither the old nor the new may gain a reader.
                    let is_safe = !new_data || is_public(&old_acl, Perms::READ);
                    let shared = acl.iter().filter(|entry| is_safe || old_acl.contains(entry));
                    let acl = self.working_acl(shared.cloned().collect());
                    self.plan.openings.push(&SetAcl {
                        path: target.into(),
                        acl,
                        version: old.stat.map_or(ANY_VERSION, |stat| stat.aversion),
                    })?;
                }
                if new_data {
                    let update = SetData { path: target.into(), data: node.data, version };
                    self.plan.updates.push(&update)?;
                }
                return Ok(new_acl.then_some(acl));
            }
        }
        Ok(None)
    }

    fn working_acl(&mut self, acl: Vec<Acl>) -> Vec<Acl> {
        self.plan.needs_login |= !is_public(&acl, Perms::ALL);
        working_acl(acl)
    }

    fn leave_all_but_ancestors(&mut self, next: Option<&str>) -> Result<()> {
        let is_over = |frame: &mut Frame| next.is_none_or(|next| !is_within(next, &frame.path));
        while let Some(Frame { path, rest }) = self.frames.pop_if(is_over) {
            let path = self.destination.locate(&path);
            match rest {
                Rest::Extra { stays: true, .. } => {
                    self.plan.summary.kept += 1;
                    self.keep_parent();
                }
                Rest::Extra { version, .. } => {
                    self.plan.summary.deleted += 1;
                    if !self.is_shown(&path, Change::Delete) {
                        self.plan.deletions.push(&(path, version))?;
                    }
                }
                Rest::Copy { final_acl, source_counter, children_need, counter } => {
                    let counters =
                        if self.options.recursive { self.options.counters } else { Counters::None };
                    self.advance(&path, counter, counters.target(source_counter, children_need))?;
                    if let Some(acl) = final_acl {
                        self.plan.closings.push(&SetAcl { path, acl, version: ANY_VERSION })?;
                    }
                }
            }
        }
        Ok(())
    }

    fn advance(&mut self, path: &str, from: u32, to: u32) -> Result<()> {
        if from >= to {
            return Ok(());
        }
        self.plan.summary.advanced += 1;
        self.plan.counter_steps += u64::from(to - from);
        if to - from > self.longest.0 {
            self.longest = (to - from, self.destination.tree.name(path));
        }
        if !self.is_shown(path, Change::Advance { from, to }) {
            self.plan.counters.push(&(path.to_owned(), to))?;
        }
        Ok(())
    }

    fn is_shown(&mut self, path: &str, change: Change) -> bool {
        self.shown.extend(self.options.dry_run.then(|| (self.destination.tree.name(path), change)));
        self.options.dry_run
    }

    fn check_counters(&self) -> Result<()> {
        let (steps, (most, name)) = (self.plan.counter_steps, self.longest.clone());
        if steps <= self.options.max_advance {
            return Ok(());
        }
        let time = Duration::from_secs(steps.div_ceil(counter::STEPS_PER_SECOND));
        Err(Error::CountersTooFar { steps, time, name, most, counters: self.options.counters })
    }
}

fn version(node: &Node) -> i32 {
    node.stat.map_or(ANY_VERSION, |stat| stat.version)
}

/// A copy onto `/` creates the chroot itself, but none makes what is above its client's reach.
async fn check_chroot(destination: &Destination) -> Result<()> {
    let chroot = destination.client.root();
    let needed = if destination.tree.path() == "/" { path::parent(chroot).unwrap_or("/") } else { chroot };
    if needed != "/" && matches!(destination.client.without_chroot().exists(needed).await, Ok(None)) {
        return Err(Error::NoChroot(chroot.into()));
    }
    Ok(())
}

impl fmt::Debug for Planner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Planner").field("plan", &self.plan).finish_non_exhaustive()
    }
}
