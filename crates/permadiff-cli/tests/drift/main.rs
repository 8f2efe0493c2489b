//! Runs `permadiff drift` as a user would, after edits on a real control plane.

#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod access;
mod audit;
mod helm;
mod owners;
#[allow(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/support.rs"]
mod sandbox;
mod stage;
