//! Looks up a field by its name alone, for logs that print no paths.

use super::builtin::builtin;
use super::field::{DefaultValue, Field, Selection, Supplied};
use super::shape::Shape;

/// Whether the server may have filled in `value`, in some field of this name in a built-in kind.
///
/// The value is given as text, without quotes. Where the path is known, a
/// [`Comparer`](crate::Comparer) gives an exact answer.
///
/// ```
/// assert!(permadiff::may_be_default("apps/v1", "StatefulSet", "dnsPolicy", "ClusterFirst"));
/// assert!(!permadiff::may_be_default("apps/v1", "StatefulSet", "dnsPolicy", "None"));
/// ```
pub fn may_be_default(api_version: &str, kind: &str, field: &str, value: &str) -> bool {
    let matches = |known: &Field| known.name() == field && is_filled_with(known, value);
    builtin(api_version, kind).is_some_and(|shape| has_field(shape, &matches, &mut Vec::new()))
}

/// Whether some field of this name in a built-in kind has a default, whatever its value.
///
/// ```
/// assert!(permadiff::has_default("apps/v1", "StatefulSet", "dnsPolicy"));
/// assert!(!permadiff::has_default("apps/v1", "StatefulSet", "nodeSelector"));
/// ```
pub fn has_default(api_version: &str, kind: &str, field: &str) -> bool {
    let matches = |known: &Field| {
        known.name() == field && (known.default.is_some() || is_filled_with(known, ""))
    };
    builtin(api_version, kind).is_some_and(|shape| has_field(shape, &matches, &mut Vec::new()))
}

fn is_filled_with(field: &Field, value: &str) -> bool {
    let is_assigned = field.supply.as_ref().is_some_and(|supply| {
        supply.by == Supplied::Assigned && !matches!(supply.what, Selection::Named(_))
    });
    match &field.default {
        Some(DefaultValue::Fixed(default)) => {
            default.as_str() == Some(value)
                || value.parse::<serde_json::Value>().is_ok_and(|it| it == *default)
        }
        Some(_) => true,
        None => field.is_skipped() || is_assigned,
    }
}

/// `enclosing` holds the types on the way here, because a type may hold itself.
fn has_field(shape: &Shape, matches: &dyn Fn(&Field) -> bool, enclosing: &mut Vec<&str>) -> bool {
    match shape {
        Shape::List(list) => has_field(&list.item, matches, enclosing),
        Shape::Map(value) => has_field(value, matches, enclosing),
        Shape::Object(object) => {
            let name = object.source().map_or("", |source| source.type_name());
            if enclosing.contains(&name) {
                return false;
            }
            enclosing.push(name);
            let mut fields = object.get().fields();
            let found = fields.any(|field| {
                matches(field)
                    || (!field.is_skipped() && has_field(field.shape(), matches, enclosing))
            });
            enclosing.pop();
            found
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_live_stateful_set_or_service_gains_is_known_by_name() {
        let gained = "apiVersion=v1 creationTimestamp=null defaultMode=420 divisor=0 \
            dnsPolicy=ClusterFirst failureThreshold=3 imagePullPolicy=Always \
            kind=PersistentVolumeClaim periodSeconds=10 protocol=TCP restartPolicy=Always \
            revisionHistoryLimit=10 schedulerName=default-scheduler scheme=HTTP serviceAccount=db \
            status={ successThreshold=1 terminationMessagePath=/dev/termination-log \
            terminationMessagePolicy=File timeoutSeconds=1 volumeMode=Filesystem \
            whenDeleted=Retain whenScaled=Retain";
        let chosen = "periodSeconds=5 protocol=UDP name=a value=1 key=a image=a cpu=1 \
            operator=Equal type=RuntimeDefault serviceAccountName=db priorityClassName=high";
        let assigned = "clusterIP=10.0.0.1 clusterIPs=[ nodePort=30000 sessionAffinity=None";
        for (api_version, kind, members, expected) in [
            ("apps/v1", "StatefulSet", gained, true),
            ("apps/v1", "StatefulSet", chosen, false),
            ("v1", "Service", assigned, true),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "colour=red", false),
        ] {
            for member in members.split_whitespace() {
                let (field, value) = member.split_once('=').unwrap();
                assert_eq!(may_be_default(api_version, kind, field, value), expected, "{member}");
            }
        }
    }
}
