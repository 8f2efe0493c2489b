//! Runs `permadiff provoke` on the example operators and on small ones in shell.

#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod admission;
mod examples;
mod findings;
#[allow(dead_code, reason = "shared with the tests of the guard")]
#[path = "../cure/process.rs"]
mod process;
mod safety;
#[allow(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/support.rs"]
mod sandbox;
mod script;
