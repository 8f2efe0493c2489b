//! Finds known credentials again in a text that quotes them.

use serde_json::Value;

use super::spans::Span;

/// A shorter credential counts only as a whole word, or it would be found inside most texts.
const SHORTEST_INSIDE_A_WORD: usize = 6;

pub(super) struct Copies {
    pub spans: Vec<Span>,
    /// The lines of credentials that the text holds in no spelling that is known here.
    pub missing: Vec<String>,
}

pub(super) fn find(text: &str, credentials: &[String]) -> Copies {
    // YAML indents the lines of a value, so each is looked for alone.
    let lines = credentials.iter().flat_map(|credential| credential.lines().map(str::trim));
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).map(spellings).collect();
    let whole = credentials.iter().filter(|text| text.contains('\n')).map(|text| escaped(text));
    let mut wanted: Vec<String> = lines.iter().flatten().cloned().chain(whole).collect();
    if wanted.is_empty() {
        return Copies { spans: Vec::new(), missing: Vec::new() };
    }
    wanted.sort_unstable();
    wanted.dedup();

    let (mut spans, mut is_seen) = (Vec::new(), vec![false; wanted.len()]);
    for (start, _) in text.char_indices() {
        for index in prefixes(&text.as_bytes()[start..], &wanted) {
            let span = start..start + wanted[index].len();
            if span.len() >= SHORTEST_INSIDE_A_WORD || is_whole_word(text, &span) {
                is_seen[index] = true;
                spans.push(span);
            }
        }
    }
    let was_seen =
        |spelling: &String| wanted.binary_search(spelling).is_ok_and(|index| is_seen[index]);
    // YAML has many spellings for one number.
    let is_found =
        |line: &[String; 4]| line[0].parse::<f64>().is_ok() || line.iter().any(&was_seen);
    let missing = lines.iter().filter(|line| !is_found(line)).map(|line| line[0].clone()).collect();
    Copies { spans, missing }
}

/// The line as it is, in single quotes, and in JSON as serde and as Go write it.
fn spellings(line: &str) -> [String; 4] {
    let json = escaped(line);
    let go = json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
    [line.to_owned(), line.replace('\'', "''"), json, go]
}

fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// The indexes of the sorted texts with which `rest` starts.
fn prefixes(mut rest: &[u8], mut sorted: &[String]) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        loop {
            let index = sorted.partition_point(|text| text.as_bytes() <= rest).checked_sub(1)?;
            let nearest = sorted[index].as_bytes();
            let common = nearest.iter().zip(rest).take_while(|(a, b)| a == b).count();
            (rest, sorted) = (&rest[..common], &sorted[..index]);
            if common == nearest.len() {
                return Some(index);
            }
        }
    })
}

fn is_whole_word(text: &str, span: &Span) -> bool {
    let before = &text[..span.start];
    (!before.ends_with(char::is_alphanumeric) || before.ends_with("\\n"))
        && !text[span.end..].starts_with(char::is_alphanumeric)
}
