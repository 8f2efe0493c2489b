//! What is known about Kubernetes types. The walker asks this module and knows no kind itself.
//!
//! Built-in types come from two files under `data/`: `types.txt`, generated from Kubernetes'
//! API definitions, and `knowledge.txt`, which adds what OpenAPI lacks. Custom resources get the same
//! [`Shape`]s from their CRD, or from the look of their values.

mod builtin;
mod by_name;
mod conversion;
mod crd;
mod field;
mod functions;
mod profiles;
mod recognise;
mod shape;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use builtin::{builtin, is_namespaced, named, type_names, unknown_kind};
pub use by_name::{has_default, may_be_default};
pub(crate) use conversion::{Converted, is_converted};
pub(crate) use crd::Crd;
pub(crate) use field::{Attempt, AttemptCache, Field, Scope, Supplied};
pub(crate) use profiles::{Markers, PROFILES};
pub(crate) use recognise::recognise;
pub(crate) use shape::{ANY, List, Object, Order, Shape};
