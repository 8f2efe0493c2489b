//! Explains histories that a test cannot stage on a control plane, since they take hours.

#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod causes;
mod cluster;
mod history;
mod pods;
