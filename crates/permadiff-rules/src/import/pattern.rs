//! Turns a regular expression that must match a whole name into globs.

use permadiff::glob;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

pub const MOST_ALTERNATIVES: usize = 64;

/// `None` if globs cannot say the same. A lone `.` is taken for the dot that its author meant.
pub fn globs(regex: &str) -> Option<Vec<String>> {
    let parsed = ParserBuilder::new().unicode(false).utf8(false).build().parse(regex);
    expand(&parsed.ok()?)
}

fn expand(pattern: &Hir) -> Option<Vec<String>> {
    let literal = |bytes: &[u8]| Some(glob::escape(str::from_utf8(bytes).ok()?).into_owned());
    let globs = match pattern.kind() {
        HirKind::Empty | HirKind::Look(Look::Start | Look::End) => vec![String::new()],
        HirKind::Literal(text) => vec![literal(&text.0)?],
        _ if is_dot(pattern) => vec![".".to_owned()],
        HirKind::Class(class) => {
            bytes(class)?.iter().map(|byte| literal(&[*byte])).collect::<Option<_>>()?
        }
        HirKind::Capture(group) => expand(&group.sub)?,
        HirKind::Repetition(repeated) => match (repeated.min, repeated.max) {
            // No name is empty or starts or ends with a separator, so `.+` is as good as `.*`.
            (0 | 1, None) if is_dot(&repeated.sub) => vec!["*".to_owned()],
            (0, Some(1)) => [vec![String::new()], expand(&repeated.sub)?].concat(),
            _ => return None,
        },
        HirKind::Alternation(choices) => {
            choices.iter().map(expand).collect::<Option<Vec<_>>>()?.concat()
        }
        HirKind::Concat(parts) => parts.iter().try_fold(vec![String::new()], |starts, part| {
            let ends = expand(part)?;
            let joined =
                starts.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")));
            (starts.len() * ends.len() <= MOST_ALTERNATIVES).then(|| joined.collect())
        })?,
        HirKind::Look(_) => return None,
    };
    (globs.len() <= MOST_ALTERNATIVES).then_some(globs)
}

fn bytes(class: &Class) -> Option<Vec<u8>> {
    let class = match class {
        Class::Bytes(class) => class.clone(),
        Class::Unicode(class) => class.to_byte_class()?,
    };
    Some(class.iter().flat_map(|range| range.start()..=range.end()).collect())
}

fn is_dot(pattern: &Hir) -> bool {
    *pattern == Hir::dot(regex_syntax::hir::Dot::AnyByteExceptLF)
}
