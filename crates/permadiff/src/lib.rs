//! Compares Kubernetes objects by meaning, and plans writes that converge.
//!
//! The live object never equals the one that an operator built: the server adds defaults, webhooks
//! add and round values, and lists come out of maps in any order. permadiff names each real
//! difference, removals included, and gives a reason for each one that it ignores.
//!
//! ```
//! use k8s_openapi::api::apps::v1::StatefulSet;
//! use permadiff::Verdict;
//! use serde_json::json;
//!
//! let database = |memory: &str| -> StatefulSet {
//!     let container = json!({"name": "pg", "resources": {"limits": {"memory": memory}}});
//!     let spec = json!({"replicas": 3, "selector": {}, "template": {"spec": {"containers": [container]}}});
//!     serde_json::from_value(json!({"metadata": {"name": "db"}, "spec": spec})).unwrap()
//! };
//! let live = database("512Mi");
//!
//! assert_eq!(permadiff::compare(&database("0.5Gi"), &live)?.verdict(), Verdict::InSync);
//!
//! let report = permadiff::compare(&database("1Gi"), &live)?;
//! assert!(report.to_string().starts_with("StatefulSet db: roll (restarts 3 pods)"));
//! # Ok::<(), permadiff::Error>(())
//! ```
//!
//! - [`compare`] and [`Comparer`] give a [`Report`].
//! - [`Comparer::plan`] gives a [`Plan`]: the smallest patch, or the merged object.
//! - [`sync`] is the whole write protocol, for any HTTP client; `permadiff-kube` drives it for kube-rs.
//! - [`Rules`] cover what only you can know, such as a webhook that rewrites images.
//!
//! The crate does no I/O, reads no clock and needs no runtime.

mod analysis;
pub mod annotations;
mod api_version;
mod checksum;
mod compare;
mod comparer;
mod comparison;
pub mod credential;
mod error;
mod evidence;
mod identity;
pub mod ini;
mod json;
mod meaning;
pub mod object;
pub mod ownership;
mod patch;
mod path;
#[doc(hidden)]
pub mod place;
#[cfg(test)]
mod properties;
mod quantity;
mod record;
mod report;
mod rules;
mod schema;
mod secret;
pub mod sync;
mod text;
mod trail;
#[doc(hidden)]
pub mod typed;
mod writable;
pub mod yaml;

pub use comparer::Comparer;
pub use error::{Error, ErrorKind};
pub use patch::Plan;
pub use path::{Path, Segment, glob};
pub use report::{Change, Ignored, Reason, Report, Verdict};
#[doc(hidden)]
pub use rules::Target;
pub use rules::{MatchingRules, Rule, RuleBuilder, RuleNote, RulePath, Rules};
pub use schema::{has_default, may_be_default};
pub use text::Printable;
pub use writable::ValueError;
#[doc(hidden)]
pub use writable::masked_keys;

/// Compares what you want with what the cluster has, taking live's evident owner as yourself.
///
/// Each side may be a `serde_json::Value`, a k8s-openapi type or anything else that serializes as
/// a Kubernetes object. [`Comparer`] has the options.
///
/// # Errors
/// As for [`Comparer::compare`].
pub fn compare(
    desired: &impl serde::Serialize,
    live: &impl serde::Serialize,
) -> Result<Report, Error> {
    Comparer::new().compare(desired, live)
}

/// Whether objects of a built-in kind live in namespaces. `None` for any other kind.
pub fn is_namespaced(api_version: &str, kind: &str) -> Option<bool> {
    schema::is_namespaced(api_version, kind)
}
