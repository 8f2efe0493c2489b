//! Runs `permadiff proxy` between a client and a real API server.

#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod command;
mod inject;
mod operator;
#[allow(dead_code, reason = "shared with the tests of the guard")]
#[path = "../cure/process.rs"]
mod process;
mod reads;
mod safety;
#[allow(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/support.rs"]
mod sandbox;
mod veto;
mod writes;
