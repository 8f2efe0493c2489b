//! Runs `permadiff watch` and `permadiff explain` as a user would.

#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod causes;
mod deploy;
mod explain;
mod faults;
mod order;
mod ordinary;
mod owners;
mod quiet;
#[allow(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/support.rs"]
mod sandbox;
mod server;
mod stage;
mod stopgaps;
mod watch;
mod watcher;
