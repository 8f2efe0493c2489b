//! Any body gets an answer that does not deny, and a patch only ever restores what was stored.

#![no_main]

// The guard's decision is private to its crate, and needs none of that crate's networking.
#[allow(dead_code, reason = "the server uses the rest")]
#[path = "../../crates/permadiff-shield/src/guard/review/mod.rs"]
mod review;
#[path = "../../crates/permadiff-shield/src/start_order.rs"]
mod start_order;

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use libfuzzer_sys::fuzz_target;
use permadiff::Rules;
use permadiff_fuzz::assert_printable;
use review::{Mode, Outcome, Reviewer};
use serde_json::Value;

static REVIEWER: LazyLock<Reviewer> = LazyLock::new(|| Reviewer::new(Rules::default()));

fuzz_target!(|body: &[u8]| {
    let review = REVIEWER.review(body, |_| Some(Mode::Enforce));
    let Some(answer) = review.to_json() else { return };
    let response = &answer.parse::<Value>().expect("JSON")["response"];
    assert_eq!(response["allowed"], true);
    for warning in response["warnings"].as_array().into_iter().flatten() {
        assert_printable(warning.as_str().expect("text"));
    }
    assert_eq!(response["patch"].is_string(), review.outcome == Outcome::Kept);

    // What the guard skips over may be too deep or too large a number to parse.
    let (Some(patch), Ok(sent)) =
        (response["patch"].as_str(), serde_json::from_slice::<Value>(body))
    else {
        return;
    };
    let patch: Value =
        serde_json::from_slice(&BASE64_STANDARD.decode(patch).expect("base64")).expect("JSON");
    if let Some(stored) = sent.pointer("/request/oldObject/spec/template") {
        assert_eq!(patch[0]["value"], *stored);
        let new = sent.pointer("/request/object/spec/template");
        assert!(new.is_none_or(|new| images(new) == images(stored)), "an image was lost");
    }
});

fn images(template: &Value) -> Vec<&str> {
    let containers = template["spec"]["containers"].as_array().into_iter().flatten();
    let mut images: Vec<_> =
        containers.filter_map(|container| container["image"].as_str()).collect();
    images.retain(|image| !image.is_empty());
    images.sort_unstable();
    images
}
