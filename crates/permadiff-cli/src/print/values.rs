//! Shows two values so that the part that differs is in view.

use permadiff::{Change, Path, Segment};
use serde_json::{Map, Value};

use super::file::{FileChange, file_changes};
use super::wording::counted;

const MOST_CHARACTERS: usize = 120;
/// How much of the common start stays in view.
const LEAD_IN: usize = 30;
const MOST_LINES: usize = 20;

/// Live's and desired's value as text. Nothing is escaped yet.
pub struct ShownValues {
    pub live: Option<String>,
    pub desired: Option<String>,
    /// What differs in a file: `~` starts a setting, `-` a line of live's, and `+` one of desired's.
    pub lines: Vec<String>,
}

impl ShownValues {
    pub fn of_change(change: &Change, whole: bool) -> Self {
        Self::at(change.path(), change.live(), change.desired(), whole)
    }

    /// Like [`Self::new`], but lists what differs if the values are files.
    pub fn at(path: &Path, live: Option<&Value>, desired: Option<&Value>, whole: bool) -> Self {
        if let (Some(Value::String(live)), Some(Value::String(desired))) = (live, desired)
            && is_file(live, desired)
        {
            let name = match path.segments().last() {
                Some(Segment::Field(key)) => key,
                _ => "",
            };
            let size = |text: &str| Some(counted(text.lines().count(), "line"));
            let lines = list(file_changes(name, live, desired), whole);
            return Self { live: size(live), desired: size(desired), lines };
        }
        Self::new(live, desired, whole)
    }

    /// Cuts long values short, unless `whole` is set.
    pub fn new(live: Option<&Value>, desired: Option<&Value>, whole: bool) -> Self {
        let values = [live, desired].map(|value| value.map(Value::to_string));
        let [live, desired] = if whole { values } else { excerpts(values) };
        Self { live, desired, lines: Vec::new() }
    }
}

/// Several lines, or JSON that is too long to read. A difference in line ends alone would not show
/// in a list of lines.
fn is_file(live: &str, desired: &str) -> bool {
    let is_long_json = |text: &str| {
        text.len() > MOST_CHARACTERS && serde_json::from_str::<Map<String, Value>>(text).is_ok()
    };
    let has_lines = live.lines().chain(desired.lines()).nth(3).is_some();
    (has_lines || (is_long_json(live) && is_long_json(desired)))
        && !live.lines().eq(desired.lines())
}

/// Unless `whole` is set, the list is cut short, and layout is only counted beside real changes.
fn list(changes: Vec<FileChange>, whole: bool) -> Vec<String> {
    let (layout, real): (Vec<_>, Vec<_>) =
        changes.into_iter().partition(|change| matches!(change, FileChange::Layout(_)));
    let lists_layout = whole || real.is_empty();
    let mut lines = list_some(real, whole);
    if !layout.is_empty() {
        let count = counted(layout.len(), "line");
        if lists_layout {
            lines.push(format!("{count} with other spacing, order or quoting:"));
            lines.extend(list_some(layout, whole));
        } else {
            lines.push(format!(
                "... and {count} with other spacing, order or quoting (-v shows all)"
            ));
        }
    }
    lines
}

fn list_some(changes: Vec<FileChange>, whole: bool) -> Vec<String> {
    let left_out = if whole { 0 } else { changes.len().saturating_sub(MOST_LINES) };
    let shown = changes.len() - left_out;
    let line = |mut change| {
        match &mut change {
            _ if whole => {}
            FileChange::Setting(setting) => {
                [setting.old, setting.new] = excerpts([setting.old.take(), setting.new.take()])
            }
            FileChange::Line(line) | FileChange::Layout(line) => {
                line.text = excerpt(std::mem::take(&mut line.text), 0)
            }
        }
        if matches!(change, FileChange::Setting(_)) {
            format!("~ {change}")
        } else {
            change.to_string()
        }
    };
    let more = (left_out > 0).then(|| format!("... and {left_out} more (-v shows all)"));
    changes.into_iter().take(shown).map(line).chain(more).collect()
}

/// The part of each text in which the two begin to differ.
fn excerpts(texts: [Option<String>; 2]) -> [Option<String>; 2] {
    let common = match &texts {
        [Some(first), Some(second)] => {
            first.chars().zip(second.chars()).take_while(|(a, b)| a == b).count()
        }
        _ => 0,
    };
    texts.map(|text| text.map(|text| excerpt(text, common)))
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

    fn file(live: &str, desired: &str) -> ShownValues {
        let holding =
            |text| json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"file": text}});
        let report = permadiff::compare(&holding(desired), &holding(live)).unwrap();
        ShownValues::of_change(&report.changes()[0], false)
    }

    #[test]
    fn texts_show_their_changed_lines() {
        let shown = file("a\nb\nc\n", "a\nB\nc\nd\n");
        assert_eq!(shown.lines, ["- b  (line 2)", "+ B  (line 2)", "+ d  (line 4)"]);
    }

    #[test]
    fn reformatting_never_cuts_off_a_real_change() {
        let config = |indent: &str, last: &str| {
            format!("{}{last};\n", format!("{indent}keep on;\n").repeat(100))
        };
        let rest = "... and 200 lines with other spacing, order or quoting (-v shows all)";
        let shown = file(&config("", "deny all"), &config("  ", "allow all"));
        assert_eq!(shown.lines, ["- deny all;  (line 101)", "+ allow all;  (line 101)", rest]);

        let settings = |last: u8| json!({"a": vec!["same"; 100], "z": last});
        let shown = file(&settings(1).to_string(), &format!("{:#}", settings(2)));
        assert_eq!((shown.lines[0].as_str(), shown.lines.len()), ("~ z: 1 -> 2", 2));
    }

    #[test]
    fn a_line_keeps_its_number_after_a_hidden_key() {
        let text = |last| {
            format!("-----BEGIN PRIVATE KEY-----\na\nb\nc\n-----END PRIVATE KEY-----\n{last}")
        };
        assert_eq!(file(&text("x"), &text("y")).lines, ["- x  (line 6)", "+ y  (line 6)"]);
    }

    #[test]
    fn a_difference_in_line_ends_is_spelt_out() {
        let shown = file("a\nb\n", "a\nb");
        assert_eq!(
            (shown.live.unwrap(), shown.desired.unwrap()),
            (r#""a\nb\n""#.to_owned(), r#""a\nb""#.to_owned())
        );
    }
}
