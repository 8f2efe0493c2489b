//! Helpers for tests against the control plane of `scripts/with-cluster`.
//!
//! Each test works in a [`Namespace`] of its own. Its [`Audit`] counts, [`Webhook`]s and
//! [`User`]s are confined to it, so tests share one control plane in parallel.
//! Every helper panics when it fails, or when there is no cluster.
//!
//! ```no_run
//! use permadiff_testkit::{Counts, Namespace, Webhook};
//! # async fn test(stateful_set: serde_json::Value) {
//! let ns = Namespace::new("quiet").await;
//! let _autopilot = ns.webhook(Webhook::autopilot()).await;
//! ns.create(&stateful_set).await;
//!
//! let audit = ns.audit();
//! // Run the code under test, with `ns.client()` or `kubeconfig()`.
//! assert_eq!(audit.counts(), Counts { reads: 1, dry_runs: 0, writes: 0 });
//! assert_eq!(ns.revision(&stateful_set).await, 1);
//! # }
//! ```

mod audit;
mod cluster;
mod namespace;
mod own_cluster;
mod user;
mod webhook;
mod workload;

pub use audit::{Audit, AuditedRequest, Counts};
pub use cluster::{eventually, kubeconfig};
pub use namespace::Namespace;
pub use own_cluster::OwnCluster;
pub use user::User;
pub use webhook::{ActiveWebhook, Webhook};
