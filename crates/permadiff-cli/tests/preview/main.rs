//! Runs `permadiff diff --base` as a pull request's pipeline would.

#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

#[cfg(unix)]
mod action;
mod answers;
mod config;
mod formats;
#[allow(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/support.rs"]
mod sandbox;

use sandbox::{Run, Sandbox, stateful_set, with};
use serde_json::Value;

fn preview(old: &[Value], new: &[Value], flags: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox.objects("old.json", old).objects("new.json", new);
    sandbox.run(&format!("diff --base old.json -f new.json {flags}"))
}

fn database(name: &str, replicas: u64) -> Value {
    with(&with(&stateful_set(), "/metadata/name", name), "/spec/replicas", replicas)
}

/// A copy of `object` with a JSON merge patch applied.
fn merged(object: &Value, patch: Value) -> Value {
    let mut copy = object.clone();
    json_patch::merge(&mut copy, &patch);
    copy
}
