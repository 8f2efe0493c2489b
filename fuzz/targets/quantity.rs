//! Two quantities, one per line, must compare as big-integer arithmetic says.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use num_bigint::BigInt;
use permadiff::{Comparer, Rules};
use serde_json::json;

/// Past this exponent the reference would take too long, and only symmetry is checked.
const LARGEST_EXPONENT: i64 = 400;

static COMPARER: LazyLock<Comparer> = LazyLock::new(|| {
    let rules = "{apiVersion: permadiff/v1, kind: Rules, rules: [{compare: {same: quantity, floor: at-least}}]}";
    Comparer::new().rules(Rules::parse(rules, "rules").expect("valid rules"))
});

fuzz_target!(|text: &str| {
    let (left, right) = text.split_once('\n').unwrap_or((text, "1"));
    let same = in_sync("same", left, right);
    assert_eq!(same, in_sync("same", right, left), "equality is not symmetric");

    let Some(left_nanos) = nanos(left) else { return };
    assert!(in_sync("same", left, &format!("{left_nanos}n")), "{left} is {left_nanos}n");
    assert!(!in_sync("same", left, &format!("{}n", &left_nanos + 1)), "1n was lost");
    if let Some(right_nanos) = nanos(right) {
        assert_eq!(same, left_nanos == right_nanos);
        assert_eq!(in_sync("floor", left, right), left_nanos <= right_nanos);
    }
});

fn in_sync(field: &str, desired: &str, live: &str) -> bool {
    let object = |text| json!({"apiVersion": "example.com/v1", "kind": "Disk", field: text});
    let report = COMPARER.compare_values(&object(desired), &object(live));
    report.expect("two objects of one kind").changes().is_empty()
}

/// The reference: the value in units of `1n`, rounded away from zero.
fn nanos(text: &str) -> Option<BigInt> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &unsigned[..unsigned.len() - suffix.len()];
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: BigInt = format!("{whole}{fraction}").parse().ok()?;
    let (tens, twos) = powers(suffix)?;

    let ten_to = |power: i64| BigInt::from(10).pow(power.max(0) as u32);
    let shift = tens + 9 - fraction.len() as i64;
    let divisor = ten_to(-shift);
    let mut nanos: BigInt = ((digits << twos) * ten_to(shift) + &divisor - 1) / divisor;
    if twos > 0 {
        nanos = nanos.min(i64::MAX * ten_to(9));
    }
    Some(if text.starts_with('-') { -nanos } else { nanos })
}

/// The powers of ten and of two that a suffix stands for.
fn powers(suffix: &str) -> Option<(i64, usize)> {
    let among = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
    if let Some(step) = among(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        return Some((3 * step as i64 - 9, 0));
    }
    if let Some(step) = among(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        return Some((0, 10 * (step + 1)));
    }
    let exponent = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    (-LARGEST_EXPONENT..=LARGEST_EXPONENT).contains(&exponent).then_some((exponent, 0))
}
