//! Finds the everyday mistake behind a syntax error, such as a Markdown fence around the YAML.

use anyhow::anyhow;
use permadiff::yaml;

const NO_BREAK_SPACE: char = '\u{a0}';

/// Names the mistake if there is one, and else gives the parser's own words.
pub fn syntax_error(file: &str, text: &str, error: &yaml::Error) -> anyhow::Error {
    match common_mistake(text, error.line()) {
        Some((line, cause)) => anyhow!("{file}:{line}: {cause}"),
        None => anyhow!("{file}:{}:{}: {error}", error.line(), error.column()),
    }
}

/// The line and cause of a mistake that explains an error on `line`.
pub fn common_mistake(text: &str, line: usize) -> Option<(usize, &'static str)> {
    text.lines().zip(1..).find_map(|(content, number)| {
        let nearby = || {
            (line.saturating_sub(1)..=line + 1)
                .contains(&number)
                .then(|| mistake_near_error(content))?
        };
        Some((number, mistake_anywhere(content).or_else(nearby)?))
    })
}

/// A line that spoils the file wherever it stands.
fn mistake_anywhere(line: &str) -> Option<&'static str> {
    if line.starts_with("<<<<<<< ") {
        Some("a merge conflict is not resolved")
    } else if line.starts_with("```") {
        Some("this is a Markdown fence; remove the lines with ```")
    } else if line.starts_with("//") || line.starts_with("/*") {
        Some("JSON has no comments, and YAML's start with #")
    } else if line.starts_with("HOOKS:") || line.starts_with("MANIFEST:") {
        Some(
            "this is the output of `helm install --dry-run`; use `helm template` or `helm get manifest`",
        )
    } else {
        None
    }
}

/// A line that may be harmless inside a block of text, but not beside an error.
fn mistake_near_error(line: &str) -> Option<&'static str> {
    let code = line.split(['"', '\'', '#']).next().unwrap_or_default();
    if code.contains("{{") && !code.contains("{{{") {
        Some("this looks like an unrendered Helm template; pipe `helm template` into `-f -`")
    } else if code.contains(NO_BREAK_SPACE) {
        Some("found a no-break space, as text copied from a web page has; replace it with a space")
    } else {
        None
    }
}
