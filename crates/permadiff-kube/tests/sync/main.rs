//! `Syncer` against a real control plane. Requests are counted in its audit log, restarts by revisions.

mod adoption;
mod cases;
mod custom_resources;
mod failures;
mod fixtures;
mod helpers;
mod intercept;
mod options;
mod quiet;
mod removals;
mod replacement;
mod steady;
