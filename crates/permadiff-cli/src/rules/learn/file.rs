//! Writes rule files.

use permadiff::Path;

use super::lesson::{Lesson, Remedy};
use super::merge::{Draft, Scope};
use crate::rules::{paths, yaml};

/// The first line lets the text be appended to an existing file.
const HEADER: &str = "---\napiVersion: permadiff/v1\nkind: Rules\nrules:";

pub fn render(drafts: &[Draft]) -> String {
    if drafts.is_empty() {
        return format!("{HEADER} []\n");
    }
    let rule = |draft: &Draft| {
        let counts_items = draft.paths.iter().flat_map(Path::segments).any(paths::is_index);
        let caveat = if counts_items { " An index names whichever item stands there." } else { "" };
        [
            yaml::comment("", &format!("Hides {}.{caveat}", draft.remedy.hides())),
            selection(&draft.scope),
            verb(draft.remedy, &draft.paths),
            yaml::entry("  ", "reason", &draft.reason),
        ]
        .concat()
    };
    format!("{HEADER}\n{}", drafts.iter().map(rule).collect::<Vec<_>>().join("\n"))
}

/// A file without `match`, to try lessons on the object that they came from.
pub fn for_any_object<'a>(lessons: impl IntoIterator<Item = &'a Lesson>) -> String {
    let rule = |lesson: &Lesson| format!("-\n{}", verb(lesson.remedy, [&lesson.path]));
    format!("{HEADER}\n{}", lessons.into_iter().map(rule).collect::<String>())
}

fn selection(scope: &Scope) -> String {
    let globs = [
        ("group", Some(paths::literal_glob(&scope.group))),
        ("kind", Some(paths::literal_glob(&scope.kind))),
        ("namespace", scope.namespace.glob()),
        ("name", scope.name.glob()),
    ];
    let entries =
        globs.into_iter().filter_map(|(key, glob)| Some(yaml::entry("    ", key, &glob?)));
    format!("- match:\n{}", entries.collect::<String>())
}

fn verb<'a>(remedy: Remedy, paths: impl IntoIterator<Item = &'a Path>) -> String {
    let Some(mode) = remedy.mode() else { return yaml::list("  ", "ignore", paths) };
    let entries = paths.into_iter().map(|path| yaml::entry("    ", &path.to_string(), mode));
    format!("  compare:\n{}", entries.collect::<String>())
}
