//! Learns [rules](permadiff::Rules) from evidence, checks them, and translates them to and from other tools.
//!
//! All of these work on [`Pair`]s of a desired and a live object. The crate does no I/O.
//!
//! ```
//! use permadiff::Comparer;
//! use permadiff_rules::{Learner, Pair, Tool};
//! use serde_json::{Value, json};
//!
//! let cache = |ttl| json!({"apiVersion": "example.com/v1", "kind": "Cache", "metadata": {"name": "a"}, "spec": {"ttl": ttl}});
//! let pair = |comparer| Pair::new(comparer, cache("1h"), cache("60m"), Value::Null);
//!
//! let mut learner = Learner::new();
//! learner.add_pair(&pair(Comparer::new())?)?;
//! let rules = learner.rules()?;
//! assert!(rules.to_string().contains("spec.ttl: duration"));
//!
//! let pairs = [pair(Comparer::new().rules(rules.clone()))?];
//! assert_eq!(permadiff_rules::check(&rules, &pairs)[0].objects()[0].hides().len(), 1);
//! assert!(permadiff_rules::export(Tool::ArgoCd, &rules, &pairs).text().contains("/spec/ttl"));
//! # Ok::<(), permadiff::Error>(())
//! ```

mod check;
mod export;
mod import;
mod learn;
mod pair;
mod stable_path;

pub use check::{MatchedObject, Usage, check};
pub use export::{Export, Tool, export};
pub use import::{Import, Origin};
pub use learn::{Finding, Learner};
pub use pair::Pair;
