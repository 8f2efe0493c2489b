//! Stops the needless restarts of a Kubernetes operator that cannot be rebuilt.
//!
//! This crate is the inside of `permadiff proxy` and `permadiff guard`. Each is a set of pure
//! decisions with a thin server around it. When in doubt, both pass a request on untouched.

mod error;
mod guard;
#[doc(hidden)]
pub mod platform;
mod proxy;
mod server;
mod start_order;

pub use error::Error;
pub use guard::Guard;
#[doc(hidden)]
pub use proxy::tap;
pub use proxy::{ListeningProxy, Proxy};
