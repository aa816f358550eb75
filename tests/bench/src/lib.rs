//! What the benchmark's driver and its workers share.
//!
//! The driver, `znode-bench`, starts one worker process for each measurement. A worker gets a [`Job`] as its
//! arguments, checks every reply, and prints a [`Sample`]. The C and Java workers in `peers/` do the same.

pub mod drive;
mod job;
pub mod recipe;
mod sample;

pub use job::{Job, Mode, Op, Step, name_sum, node_data};
pub use sample::{Meter, SERVER_PID, Sample, Tally, cpu_seconds};

/// Setting this node makes the responder send an event for every watch of the connection.
pub const FIRE: &str = "/fire";
/// Setting this node makes the responder close the connection.
pub const CUT: &str = "/cut";
/// The responder's data for this node is the number of watches restored on the connection, in decimal.
pub const RESTORED: &str = "/restored";
