//! Brings both sides of a comparison, and the evidence on the live side, into one form.

mod autoscaler;

use std::borrow::Cow;

use serde_json::Value;

use crate::{Error, api_version, json};

/// What is compared in place of the objects as they were given.
pub(crate) struct Converted<'a> {
    pub desired: Cow<'a, Value>,
    pub live: Cow<'a, Value>,
    pub previous: Option<Cow<'a, Value>>,
}

impl<'a> Converted<'a> {
    /// Leaves nearly every kind as it is. A patch must fit live as given, so with `for_patch` it
    /// is an error if live itself would have to be converted.
    pub fn new(
        desired: &'a Value,
        live: &'a Value,
        previous: Option<&'a Value>,
        for_patch: bool,
    ) -> Result<Self, Error> {
        let mut sides = Self {
            desired: Cow::Borrowed(desired),
            live: Cow::Borrowed(live),
            previous: previous.map(Cow::Borrowed),
        };
        if autoscaler::is_autoscaler(live) {
            autoscaler::align(&mut sides, for_patch)?;
        } else if is_route(live) && desired["spec"]["host"] == "" {
            // OpenShift takes an empty host as none: it generates one, and keeps it in updates.
            json::remove(&mut sides.desired.to_mut()["spec"], "host");
        }
        Ok(sides)
    }

    /// Live, with the managedFields and annotations that say who set what in live's own version.
    pub fn evidence(&self) -> Cow<'_, Value> {
        let mut live = Cow::Borrowed(&*self.live);
        if autoscaler::is_autoscaler(&live) {
            autoscaler::convert_evidence(&mut live);
        }
        live
    }
}

/// Whether a live object's evidence may have to be converted, which takes all of its managedFields.
pub(crate) fn is_converted(live: &Value) -> bool {
    autoscaler::is_autoscaler(live)
}

fn is_route(object: &Value) -> bool {
    is_kind(object, "route.openshift.io", "Route")
}

fn is_kind(value: &Value, group: &str, kind: &str) -> bool {
    value["kind"] == kind && value["apiVersion"].as_str().map(api_version::group) == Some(group)
}
