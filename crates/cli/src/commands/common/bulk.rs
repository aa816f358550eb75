//! What recursive changes have in common.

use serde_json::json;
use znode_client::tree::{BulkOptions, Report};

use crate::context::Context;
use crate::error::Result;
use crate::ui::{Progress, count};

/// A recursive change under way. If it is cut short, it says how far it had come.
pub(crate) struct Bulk<'a> {
    ctx: &'a Context,
    label: &'static str,
    progress: Progress,
}

impl<'a> Bulk<'a> {
    /// `label` is the past tense of what is done to each node.
    pub fn new(ctx: &'a Context, label: &'static str, total: Option<u64>) -> Self {
        Bulk { ctx, label, progress: ctx.out.progress(label, total) }
    }

    pub fn options(&self) -> BulkOptions {
        let progress = self.progress.clone();
        BulkOptions::new().on_progress(move |report| progress.set(report.done))
    }

    /// Reports the nodes that failed, and under `--json` the number of others as `key`.
    pub async fn finish(self, path: &str, key: &str, report: Report) -> Result<()> {
        let (ctx, failed) = (self.ctx, report.failures.len());
        self.progress.set(0);
        drop(self);
        report.failures.into_iter().for_each(|error| ctx.out.report(error));
        ctx.out.done(|| json!({ "path": path, key: report.done, "failed": failed })).await
    }
}

impl Drop for Bulk<'_> {
    fn drop(&mut self) {
        let done = self.progress.done();
        self.progress.clear();
        if done > 0 {
            self.ctx.out.warn(format_args!(
                "{} at least {} before it stopped",
                self.label,
                count(done, "node")
            ));
        }
    }
}
