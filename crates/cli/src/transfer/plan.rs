//! Compares a source with its destination, and lists the writes that make them alike.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use znode_client::{ANY_VERSION, Acl, CreateOptions, Data, Op, Perms, path};

use super::access::{is_public, is_unfinished, working_acl};
use super::counter::{self, Counters};
use super::join::{Join, Lookups, Pair, Right};
use super::record::{MASKED, is_within, same_acl};
use super::source::{LeftOut, Place, Scope, Source};
use super::spool::{self, Spool};
use super::{Error, Found, Node, Observer, Result};

/// What becomes of a node that exists with other content.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Existing {
    Report,
    Keep,
    Overwrite,
    /// It is overwritten, and nodes that the source lacks are deleted.
    Mirror,
}

pub(crate) struct Options {
    pub existing: Existing,
    /// The changes are shown one by one, and the plan keeps none.
    pub dry_run: bool,
    pub counters: Counters,
    /// The most steps that all counters together may take.
    pub max_advance: u64,
    /// The ACL of every node, in place of the source's.
    pub acl: Option<Vec<Acl>>,
}

/// One line of a plan, as users see it.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub(crate) enum Change {
    Create,
    Update { data: bool, acl: bool },
    Delete,
    Advance { from: u32, to: u32 },
}

/// Counts of nodes.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Summary {
    pub created: u64,
    pub updated: u64,
    pub deleted: u64,
    pub unchanged: u64,
    /// They differ, and were left as they are on request.
    pub kept: u64,
    /// Their sequence counters were advanced.
    pub advanced: u64,
    pub failed: u64,
    /// They still have a working ACL.
    pub unfinished: u64,
    pub left_out: LeftOut,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Create {
    pub path: String,
    #[serde(with = "spool::data")]
    pub data: Data,
    #[serde(with = "spool::acl")]
    pub acl: Vec<Acl>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct SetData {
    pub path: String,
    #[serde(with = "spool::data")]
    pub data: Data,
    pub version: i32,
}

#[derive(Deserialize, Serialize)]
pub(super) struct SetAcl {
    pub path: String,
    #[serde(with = "spool::acl")]
    pub acl: Vec<Acl>,
    pub version: i32,
}

/// The writes of a copy, list by list in the order in which they are made.
#[derive(Default)]
pub(crate) struct Plan {
    /// The top's ACL if it is new, so that its parents may be missing too.
    pub(super) new_top: Option<Vec<Acl>>,
    /// Working ACLs for nodes that exist.
    pub(super) openings: Spool<SetAcl>,
    pub(super) creations: Spool<Create>,
    /// The data of new nodes that are too large to be created with it.
    pub(super) fillings: Spool<SetData>,
    pub(super) updates: Spool<SetData>,
    /// Paths, and the targets of their counters.
    pub(super) counters: Spool<(String, u32)>,
    pub(super) counter_steps: u64,
    /// Paths and versions, children first.
    pub(super) deletions: Spool<(String, i32)>,
    /// Final ACLs, children first: a later run can then still reach all that is unfinished.
    pub(super) closings: Spool<SetAcl>,
    /// Whether a working ACL names the session's login.
    pub needs_login: bool,
    /// Whether a final ACL does.
    pub names_creator: bool,
    /// What comes of it if every write succeeds.
    pub summary: Summary,
}

impl Plan {
    async fn spill(&mut self) -> Result<()> {
        self.openings.spill().await?;
        self.creations.spill().await?;
        self.fillings.spill().await?;
        self.updates.spill().await?;
        self.counters.spill().await?;
        self.deletions.spill().await?;
        self.closings.spill().await
    }
}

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
pub(crate) struct Planner<'a> {
    join: Join,
    destination: &'a Place,
    options: &'a Options,
    observer: &'a dyn Observer,
    plan: Plan,
    /// The changes of a dry run that are yet to be shown.
    shown: VecDeque<(String, Change)>,
    frames: Vec<Frame>,
    /// The counter that has furthest to go.
    longest: (u32, String),
}

impl<'a> Planner<'a> {
    pub async fn start(
        source: Source,
        destination: &'a Place,
        options: &'a Options,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let right = if options.existing == Existing::Mirror {
            Right::Whole(Source::live_or_empty(destination, Scope { acls: true, recursive: true }).await?)
        } else {
            destination.catch_up().await?;
            Right::Lookups(Lookups::new(destination.clone()))
        };
        let join = Join::new(source.facing(destination), right);
        let (plan, shown, frames, longest) = Default::default();
        Ok(Planner { join, destination, options, observer, plan, shown, frames, longest })
    }

    /// Plans up to the next change of a dry run. It gives `None` when all is planned.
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

    pub fn finish(mut self) -> Result<Plan> {
        self.plan.summary.left_out = self.join.left.left_out;
        self.check_counters().map(|()| self.plan)
    }

    fn enter(&mut self, Pair { path, left, right }: Pair) -> Result<()> {
        let target = self.destination.locate(&path);
        let rest = match (left, right) {
            (Some(Found::Unreadable(why)), _) => self.fail(&self.join.left.name(&path), "not copied", &why),
            (Some(Found::Node(node)), _) if node.is_masked() && self.options.acl.is_none() => {
                self.fail(&self.join.left.name(&path), "not copied", MASKED)
            }
            (_, Some(Found::Unreadable(why))) => {
                self.keep_parent();
                self.fail(&self.destination.name(&target), "it exists, and cannot be read", &why)
            }
            (Some(Found::Node(_)), Some(Found::Ephemeral)) => {
                self.fail(&self.destination.name(&target), "not copied", "an ephemeral node is in its place")
            }
            (Some(Found::Node(node)), Some(Found::Node(old))) => Some(self.copy(&target, node, Some(old))?),
            (Some(Found::Node(node)), None) => Some(self.copy(&target, node, None)?),
            (_, Some(Found::Node(old))) if self.options.existing == Existing::Mirror => {
                Some(Rest::Extra { version: old.version, stays: false })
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

    fn fail(&mut self, path: &str, outcome: &str, why: &str) -> Option<Rest> {
        self.plan.summary.failed += 1;
        self.observer.failed(path, &format!("{outcome}: {why}"));
        None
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
        let (source_counter, counter) = (node.sequence, old.as_ref().map_or(0, |old| old.sequence));
        let final_acl = match old {
            None => self.create(target, node, acl)?,
            Some(old) => self.update(target, node, acl, old)?,
        };
        Ok(Rest::Copy { final_acl, source_counter, children_need: 0, counter })
    }

    /// For a node of an export without ACLs. One that is there already, finished and alike, keeps its own.
    fn default_acl(&mut self, target: &str, node: &Node, old: Option<&Node>) -> Result<Vec<Acl>> {
        let Some(acl) = self.destination.client.default_acl(target) else {
            return Err(Error::Refused(format!(
                "the export has no ACLs: give one for all nodes with --acl, or a --default-acl for {target}"
            )));
        };
        let own = old.filter(|old| old.data == node.data).and_then(|old| old.acl.as_deref());
        let acl = own.filter(|own| !is_unfinished(own)).unwrap_or(acl);
        self.plan.names_creator |= acl.iter().any(|entry| entry.scheme == "auth");
        Ok(acl.to_vec())
    }

    /// Returns the ACL that is yet to be set, if any.
    fn create(&mut self, target: &str, node: Node, acl: Vec<Acl>) -> Result<Option<Vec<Acl>>> {
        self.plan.summary.created += 1;
        if self.frames.is_empty() {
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
        let (first_acl, final_acl) = match is_public(&acl, needs) && !is_large {
            true => (acl, None),
            false => (self.working_acl(acl.clone()), Some(acl)),
        };
        let mut create = Create { path: target.into(), data: node.data, acl: first_acl };
        if is_large {
            let data = std::mem::take(&mut create.data);
            self.plan.fillings.push(&SetData { path: target.into(), data, version: 0 })?;
        }
        self.plan.creations.push(&create)?;
        Ok(final_acl)
    }

    /// Returns the ACL that is yet to be set, if any.
    fn update(&mut self, target: &str, node: Node, acl: Vec<Acl>, old: Node) -> Result<Option<Vec<Acl>>> {
        let (is_masked, old_acl) = (old.is_masked(), old.acl.unwrap_or_default());
        let (new_data, new_acl) = (node.data != old.data, !same_acl(&acl, &old_acl));
        let is_ours = new_acl && is_unfinished(&old_acl);
        match self.options.existing {
            _ if !new_data && !new_acl => self.plan.summary.unchanged += 1,
            Existing::Keep if !is_ours => self.plan.summary.kept += 1,
            _ if is_masked => {
                _ = self.fail(&self.destination.name(target), "it exists, and cannot be compared", MASKED)
            }
            Existing::Report if !is_ours => {
                let what = match (new_data, new_acl) {
                    (true, true) => "other data and another ACL",
                    (true, false) => "other data",
                    (false, _) => "another ACL",
                };
                self.fail(
                    &self.destination.name(target),
                    &format!("it exists with {what}"),
                    "use --overwrite or --keep",
                );
            }
            _ => {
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
                        version: old.acl_version,
                    })?;
                }
                if new_data {
                    let update = SetData { path: target.into(), data: node.data, version: old.version };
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
                    self.advance(
                        &path,
                        counter,
                        self.options.counters.target(source_counter, children_need),
                    )?;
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
            self.longest = (to - from, self.destination.name(path));
        }
        if !self.is_shown(path, Change::Advance { from, to }) {
            self.plan.counters.push(&(path.to_owned(), to))?;
        }
        Ok(())
    }

    fn is_shown(&mut self, path: &str, change: Change) -> bool {
        self.shown.extend(self.options.dry_run.then(|| (self.destination.name(path), change)));
        self.options.dry_run
    }

    fn check_counters(&self) -> Result<()> {
        let (steps, (most, path)) = (self.plan.counter_steps, &self.longest);
        if steps <= self.options.max_advance {
            return Ok(());
        }
        let time = match steps.div_ceil(counter::STEPS_PER_SECOND) {
            seconds @ ..120 => format!("{seconds} s"),
            seconds => format!("{} min", seconds / 60),
        };
        let cheaper = match self.options.counters {
            Counters::All => "--counters children to go only past the children that are copied",
            _ => "--counters none to leave them, so that new sequential children may sort before old ones",
        };
        Err(Error::Refused(format!(
            "nothing was written: carrying the sequence counters over takes {steps} steps, or about {time}, \
             {most} of them for {path}. Use --max-advance {steps} to do it, or {cheaper}"
        )))
    }
}

impl From<Create> for Op {
    fn from(Create { path, data, acl }: Create) -> Op {
        Op::Create { path, data, options: CreateOptions::persistent().acl(acl) }
    }
}

impl From<SetData> for Op {
    fn from(SetData { path, data, version }: SetData) -> Op {
        Op::Set { path, data, version }
    }
}
