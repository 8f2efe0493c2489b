//! Lets a real API server judge permadiff, through permadiff's public API alone.
//!
//! A [`Trial`] is a series of versions of one object. The server says what each version means, by
//! a dry-run create; permadiff then syncs through the series, and every verdict and write is
//! checked against the server's answers. Trials come from the [`Specimen`]s, and from a seeded
//! generator that edits them along the server's OpenAPI.
//!
//! A [`History`] adds other writers, webhooks and CRD changes, on a smaller set of fields.
//! `docs/proof.md` has the methods and the results.

mod equality;
mod generate;
mod guard;
mod history;
mod json;
mod openapi;
mod proxy;
mod run;
mod server;
mod shrink;
mod specimen;
mod sync;
mod table;
mod trial;
mod trials;

pub use guard::{GuardTally, run_guarded};
pub use history::{Cluster, History, Tally, run_histories};
pub use openapi::{OpenApi, Place, Trail};
pub use proxy::{ProxyTally, run_proxied};
pub use run::{Summary, run};
pub use server::{Answer, Features, Server};
pub use specimen::Specimen;
pub use table::{Entry, Table};
pub use trial::{Fault, FirstWrite, Trial};
pub use trials::dropped_field;
