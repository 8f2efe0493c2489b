//! Runs `permadiff rules` as a user would.

#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod check;
mod cluster;
mod export;
mod findings;
mod import;
mod learn;
mod removal;
#[allow(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/support.rs"]
mod sandbox;
mod schema;
mod support;
