//! What a path says about the field that it names.

use permadiff::object::POD_TEMPLATE;
use permadiff::{Path, Segment};

pub(crate) fn is_in_pod_template(path: &Path) -> bool {
    path.fields().take(POD_TEMPLATE.len()).eq(POD_TEMPLATE)
}

/// The name that a value goes by: its key, or the name of its environment variable.
pub(crate) fn value_name(path: &Path) -> &str {
    match path.segments() {
        [.., Segment::Item(keys), Segment::Field(field)] if field == "value" => {
            keys.first().map_or("", |(_, name)| name)
        }
        _ => path.last_field(),
    }
}
