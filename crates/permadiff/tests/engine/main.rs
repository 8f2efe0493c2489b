//! The library as its users call it, without a cluster.
#![allow(clippy::unwrap_used)]

mod checksum;
mod consequence;
mod credentials;
mod evidence;
mod knowledge;
mod lists;
mod meaning;
mod pairing;
mod patch;
mod paths;
mod record;
mod report;
mod rules;
mod stale_evidence;
mod support;
mod sync;
mod typed;
mod versions;
mod writable;
