//! Tells whether writing a quantity in desired's spelling would restart pods.

use serde_json::Value;

use crate::json;
use crate::meaning::Slot;
use crate::schema::Shape;

#[derive(PartialEq)]
enum Notation {
    Binary,
    Decimal,
    Exponent,
}

/// The server shortens a quantity but keeps its notation, so `1Gi` and `1073741824` are stored
/// differently. A Deployment sees through that; the controllers that hash stored text do not.
pub(super) fn restarts_pods(
    workload: &Value,
    slot: Slot<'_>,
    desired: &Value,
    live: &Value,
) -> bool {
    let is_quantity = matches!(slot.shape, Shape::Quantity | Shape::MilliQuantity);
    let (Some(desired), Some(live)) = (json::scalar_text(desired), json::scalar_text(live)) else {
        return false;
    };
    // What is no multiple of 1024 has no binary spelling to be stored in.
    let has_one_spelling =
        live.ends_with('m') || live.parse::<u64>().is_ok_and(|bytes| bytes % 1024 != 0);
    is_quantity
        && workload["kind"] != "Deployment"
        && notation(&desired) != notation(&live)
        && !(notation(&desired) == Notation::Binary && has_one_spelling)
}

fn notation(quantity: &str) -> Notation {
    if quantity.ends_with('i') {
        Notation::Binary
    } else if quantity.contains(['e', 'E']) && quantity.ends_with(|c: char| c.is_ascii_digit()) {
        Notation::Exponent
    } else {
        Notation::Decimal
    }
}
