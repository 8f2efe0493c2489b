//! One call that makes a kube-rs operator's writes converge.
//!
//! [`Syncer::sync`] creates an object if it is missing, and otherwise makes the smallest write
//! that brings it in line, or none. Defaults, list order, the spelling of quantities and the work
//! of admission webhooks cause no write and no restart. What you stop setting is removed.
//!
//! ```no_run
//! use k8s_openapi::api::apps::v1::StatefulSet;
//! use permadiff_kube::Syncer;
//!
//! # async fn run(client: kube::Client, desired: StatefulSet) -> Result<(), permadiff_kube::Error> {
//! // Keep one in your controller's context: it holds caches.
//! let syncer = Syncer::new(client, "postgres-operator");
//!
//! let synced = syncer.sync(&desired).await?;
//! println!("{}: {}", synced.action(), synced.report());
//! # Ok(())
//! # }
//! ```
//!
//! [`SyncCall`] has the options: a live object from a reflector, a maintenance window, a hook
//! before each write, Events, dry runs and replacement.
//!
//! The decisions are all made by [`permadiff::sync`]; this crate sends its requests. It turns on
//! no TLS feature of `kube` and no version feature of `k8s-openapi`: your program chooses those.

mod call;
mod driver;
mod error;
mod event;
mod kinds;
mod steady;
mod synced;
mod syncer;
mod target;
mod transport;

pub use permadiff;
pub use permadiff::sync::{Action, Decision, FailureKind};

pub use call::SyncCall;
pub use error::Error;
pub use synced::Synced;
pub use syncer::{Fetched, Syncer};
