//! Runs the real binary as a user would: `diff`, `apply` and the kubectl integration.

#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod apply;
mod autoscaler;
mod cases;
mod cluster_diff;
mod connection;
mod credentials;
mod data_safety;
mod evidence;
mod input;
mod kubectl;
#[cfg(unix)]
mod login;
mod output;
mod rule_discovery;
mod shell;
mod support;
mod tls;
mod tls_server;
