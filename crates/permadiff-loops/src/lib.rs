//! Finds update loops in Kubernetes writes and logs, and names their cause.
//!
//! A [`Detector`] takes the versions of objects as a watch delivers them. A [`LogReader`] takes
//! audit logs and operator logs. Both give [`Finding`]s. Neither touches the network or a clock.
//!
//! ```
//! use std::time::{Duration, UNIX_EPOCH};
//!
//! use permadiff_loops::{Cause, Detector};
//! use serde_json::json;
//!
//! let mut detector = Detector::new();
//! for (minute, ports) in [[80, 443], [443, 80], [80, 443], [443, 80]].iter().enumerate() {
//!     let service = json!({
//!         "apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
//!         "spec": {"ports": [{"port": ports[0]}, {"port": ports[1]}]},
//!     });
//!     detector.stored(service, UNIX_EPOCH + Duration::from_secs(minute as u64 * 60));
//! }
//! let findings = detector.findings();
//! assert_eq!(findings[0].cause(), Cause::Reorder);
//! assert_eq!(findings[0].differences()[0].path().to_string(), "spec.ports");
//! ```

mod advice;
mod detector;
mod differ;
mod finding;
mod json;
mod logs;
mod operator;
mod paths;
mod revision;
mod shown;
mod shuffle;
mod values;
mod volatile;
#[doc(hidden)]
pub mod why;

pub use detector::Detector;
pub use finding::{Cause, Difference, Finding, ObjectId};
pub use logs::{Explanation, FORMATS, LogReader};
