//! Shows two values so that the part that differs is in view.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::wording::counted;

const MOST_CHARACTERS: usize = 120;
/// How much of the common start stays in view.
const LEAD_IN: usize = 30;
const MOST_LINES: usize = 20;
/// After this long, the line diff settles for a correct but longer answer.
const DIFF_PATIENCE: Duration = Duration::from_millis(200);

/// Live's and desired's value as text. Nothing is escaped yet.
pub(super) struct ShownValues {
    pub live: Option<String>,
    pub desired: Option<String>,
    /// For texts of several lines, those that differ: `-` for live's, `+` for desired's.
    pub lines: Vec<String>,
}

impl ShownValues {
    /// Cuts long values short, unless `whole` is set.
    pub fn new(live: Option<&Value>, desired: Option<&Value>, whole: bool) -> Self {
        if let (Some(Value::String(live)), Some(Value::String(desired))) = (live, desired)
            && is_multiline(live, desired)
        {
            let size = |text: &str| Some(counted(text.lines().count(), "line"));
            return Self {
                live: size(live),
                desired: size(desired),
                lines: changed_lines(live, desired, whole),
            };
        }
        let (live, desired) = (live.map(Value::to_string), desired.map(Value::to_string));
        let common = live
            .iter()
            .zip(&desired)
            .flat_map(|(live, desired)| live.chars().zip(desired.chars()))
            .take_while(|(a, b)| a == b)
            .count();
        let show = |text: String| if whole { text } else { excerpt(text, common) };
        Self { live: live.map(show), desired: desired.map(show), lines: Vec::new() }
    }
}

/// A difference in line ends alone would not show in a list of lines.
fn is_multiline(live: &str, desired: &str) -> bool {
    live.lines().chain(desired.lines()).nth(3).is_some() && !live.lines().eq(desired.lines())
}

fn changed_lines(live: &str, desired: &str, whole: bool) -> Vec<String> {
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(live, desired);
    let mut changed = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    let shown = changed.by_ref().take(if whole { usize::MAX } else { MOST_LINES }).map(|change| {
        let line = format!("{} {}", change.tag(), change.value().trim_end_matches('\n'));
        if whole { line } else { excerpt(line, 0) }
    });
    let mut lines: Vec<String> = shown.collect();
    match changed.count() {
        0 => {}
        more => lines.push(format!("... and {} (-v shows all)", counted(more, "more line"))),
    }
    lines
}

/// The part of `text` around its character number `focus`.
fn excerpt(text: String, focus: usize) -> String {
    let length = text.chars().count();
    if length <= MOST_CHARACTERS {
        return text;
    }
    let start = if focus + LEAD_IN < MOST_CHARACTERS { 0 } else { focus - LEAD_IN };
    let dots = |cut: bool| if cut { "..." } else { "" };
    let part: String = text.chars().skip(start).take(MOST_CHARACTERS).collect();
    format!("{}{part}{}", dots(start > 0), dots(start + MOST_CHARACTERS < length))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_difference_deep_in_a_long_value_is_in_view() {
        let long = |middle: &str| json!(format!("{0}{middle}{0}", "é".repeat(500)));
        let shown = ShownValues::new(Some(&long("old")), Some(&long("new")), false);
        assert_eq!(shown.live.unwrap(), format!("...{}old{}...", "é".repeat(30), "é".repeat(87)));
        assert!(shown.desired.unwrap().contains("new"));
    }

    #[test]
    fn texts_show_their_changed_lines() {
        let shown =
            ShownValues::new(Some(&json!("a\nb\nc\n")), Some(&json!("a\nB\nc\nd\n")), false);
        assert_eq!(shown.lines, ["- b", "+ B", "+ d"]);
    }

    #[test]
    fn a_difference_in_line_ends_is_spelt_out() {
        let shown = ShownValues::new(Some(&json!("a\nb\n")), Some(&json!("a\nb")), false);
        assert_eq!(
            (shown.live.unwrap(), shown.desired.unwrap()),
            (r#""a\nb\n""#.to_owned(), r#""a\nb""#.to_owned())
        );
    }
}
