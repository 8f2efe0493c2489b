//! Runs `permadiff hold` and `permadiff guard` as a user would, and a real operator under each cure.

#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod certificates;
mod deploy;
mod guard;
mod hold;
mod operator;
mod process;
mod safety;
#[allow(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/support.rs"]
mod sandbox;
mod webhook;
