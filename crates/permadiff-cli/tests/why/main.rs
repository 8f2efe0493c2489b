//! Runs `permadiff why` as a user would, after restarts on a real control plane.

#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod access;
mod config;
mod output;
mod pods;
mod rollouts;
#[allow(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/support.rs"]
mod sandbox;
mod stage;
