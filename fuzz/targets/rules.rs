//! A rule file is refused with its line, or gives rules under which a write converges.

#![no_main]

use libfuzzer_sys::fuzz_target;
use permadiff::Rules;
use permadiff_fuzz::{LIVE, assert_converges, assert_printable, most_lines, owner};

const HEADER: &str = "apiVersion: permadiff/v1\nkind: Rules\n";

fuzz_target!(|body: &str| {
    let text = format!("{HEADER}{body}");
    let lines = 1..=most_lines(&text);
    match Rules::parse(&text, "rules.yaml") {
        Ok(rules) => {
            assert!(rules.iter().all(|rule| lines.contains(&rule.note().line())));
            assert_printable(&assert_converges(&owner().rules(rules), &LIVE).to_string());
        }
        Err(error) => {
            assert!(error.line().is_some_and(|line| lines.contains(&line)), "{error}");
            assert_printable(&error.to_string());
        }
    }
});
