//! Runs `permadiff rules` as a user would.

mod check;
mod cluster;
mod export;
mod findings;
mod learn;
mod removal;
mod schema;
mod support;
