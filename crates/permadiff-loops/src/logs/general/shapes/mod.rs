//! Finds the differences in a record, in the shapes that programs commonly print.

mod line_diff;
mod patch;
mod sentences;
mod sides;

use permadiff::{Path, Segment};
use serde_json::Value;

pub(super) use self::patch::read as patch;
pub(super) use self::sentences::named_fields;
use super::subject::{Subject, plain_key};
use super::wording::Action;
use crate::logs::record::Record;
use crate::logs::{go, kinds, literal};

pub(super) const MAX_CLAIMS: usize = 128;

/// A key or a sentence with one of these introduces a difference.
const DIFF_WORDS: &[&str] = &["diff", "patch", "change", "delta", "drift"];

/// What a log says about one field. A side is `None` if the log does not show it, and null if the
/// field is absent there.
#[derive(Clone, Debug, Default)]
pub(super) struct Claim {
    pub path: Path,
    pub live: Option<Value>,
    pub desired: Option<Value>,
    /// A patch says that the list's items are the same, and their order is not.
    pub is_reorder: bool,
    /// What the difference itself says of its object.
    pub subject: Subject,
}

impl Claim {
    fn between(path: Path, live: Value, desired: Value) -> Self {
        let subject = Subject::of_object(&live).or(Subject::of_object(&desired));
        let subject = if path.segments().is_empty() { subject } else { Subject::default() };
        Self { path, live: Some(live), desired: Some(desired), is_reorder: false, subject }
    }

    fn setting(path: Path, desired: Value) -> Self {
        Self { path, desired: Some(desired), ..Self::default() }
    }

    /// Whether this gives a side that an earlier claim has given, and so starts the next comparison.
    /// A patch's own value may follow it, once its live side has.
    pub(super) fn restates(&self, seen: &Self) -> bool {
        let completes = self.live.is_none() && seen.live.is_some();
        self.path == seen.path
            && ((self.live.is_some() && seen.live.is_some())
                || (self.desired.is_some() && seen.desired.is_some() && !completes))
    }

    fn swapped(self) -> Self {
        Self { live: self.desired, desired: self.live, ..self }
    }

    /// Puts a path that starts at a Go type under that type's place in an object.
    fn under(self, go_type: &str) -> Self {
        let name = go_type.rsplit('.').next().unwrap_or_default();
        let kind = name.strip_suffix("Spec").unwrap_or(name);
        let base = match (name, go_type.contains("[]")) {
            ("Container", true) => "spec.template.spec.containers",
            ("Container", false) => "spec.template.spec.containers[0]",
            ("EnvVar", true) => "spec.template.spec.containers[0].env",
            ("ResourceRequirements", _) => "spec.template.spec.containers[0].resources",
            ("Volume", true) => "spec.template.spec.volumes",
            ("Toleration", true) => "spec.template.spec.tolerations",
            ("PodSpec", _) => "spec.template.spec",
            ("PodTemplateSpec", _) => "spec.template",
            ("ObjectMeta", _) => "metadata",
            _ if name.ends_with("Status") => "status",
            _ if name.ends_with("Spec") || name.ends_with("Parameters") => "spec",
            _ => "",
        };
        let base: Path = base.parse().unwrap_or_default();
        let is_whole = go_type.starts_with('&') && name != "Unstructured";
        let is_kind = kinds::builtin(name).is_some()
            || (name.ends_with("Spec") && !name.starts_with("Pod"))
            || (is_whole && base.segments().is_empty());
        let kind = Subject::of_kind(kind).filter(|_| is_kind).unwrap_or_default();
        let subject = if base.segments().is_empty() { self.subject.or(kind) } else { kind };
        Self {
            path: base.segments().iter().chain(self.path.segments()).cloned().collect(),
            subject,
            ..self
        }
    }
}

/// Also returns whether the record says that it holds a difference.
pub(super) fn find(record: &Record, headline: &str, action: Action) -> (Vec<Claim>, bool) {
    let is_about_change = |text: &str| DIFF_WORDS.iter().any(|word| text.contains(word));
    let mut logged =
        record.fields.iter().filter(|(key, _)| is_about_change(&plain_key(key))).peekable();
    let is_announced =
        action != Action::Other || logged.peek().is_some() || record.message.contains("\n+");
    let has_diff_word = is_about_change(&headline.to_lowercase());

    // Whole objects say more than the patch between them.
    let mut claims = if is_announced { sides::in_fields(&record.fields) } else { Vec::new() };
    if claims.is_empty() {
        claims.extend(logged.flat_map(|(_, value)| match lines(value) {
            Some(lines) => in_text(&lines.join("\n"), headline, true),
            None => patch::read(value),
        }));
    }
    if claims.is_empty() && is_announced {
        claims = in_text(&record.message, headline, has_diff_word);
    }
    if claims.is_empty() {
        claims.extend(sides::alone(&record.message));
    }
    claims.truncate(MAX_CLAIMS);
    (claims, is_announced)
}

/// A text, or a list with one for each difference.
fn lines(value: &Value) -> Option<Vec<&str>> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().map(Value::as_str).collect()
}

/// Any JSON object in the text is taken for a patch only if the text `is_diff`.
fn in_text(text: &str, headline: &str, is_diff: bool) -> Vec<Claim> {
    let text = text.replace('\u{a0}', " ");
    let mut removed_and_added = sentences::removed_and_added(&text);
    if removed_and_added.is_empty() {
        removed_and_added = line_diff::read(&text, is_diff);
    }
    if sides::is_desired_first(headline)
        || sides::is_desired_first(text.lines().next().unwrap_or_default())
    {
        removed_and_added = removed_and_added.into_iter().map(Claim::swapped).collect();
    }
    let readers: [&dyn Fn() -> Vec<Claim>; 5] = [
        &|| removed_and_added.clone(),
        &|| patch::in_text(&text, is_diff),
        &|| sentences::two_values(&text),
        &|| sentences::settings(&text),
        &|| sides::in_sentence(&text),
    ];
    readers.iter().map(|read| read()).find(|claims| !claims.is_empty()).unwrap_or_default()
}

/// Reads a JSON pointer, a path as permadiff prints it, or Go's field names.
fn path(text: &str) -> Option<Path> {
    if text.starts_with('/') {
        let tokens = jsonptr::Pointer::parse(text).ok()?.tokens().take(64).map(|token| {
            let token = token.decoded();
            let index = if token == "-" { Ok(0) } else { token.parse() };
            index.map_or_else(|_| Segment::Field(token.into_owned().into()), Segment::Index)
        });
        return Some(tokens.collect());
    }
    let text = text.trim_start_matches('.').trim_start_matches("object.");
    // Go keeps a quantity's text in the private field `s`.
    let text = text.strip_suffix(".s").filter(|it| it.ends_with(']')).unwrap_or(text);
    let text =
        text.replace(".slice[", "[").replace(".map[", "[").replace("?->", "").replace("->?", "");
    let path = go::path(&[], &text).or_else(|| text.parse().ok())?;
    let is_exact =
        |it: &Segment| matches!(it, Segment::Field(_) | Segment::Index(_) | Segment::Item(_));
    Some(path).filter(|path| path.segments().len() <= 64 && path.segments().iter().all(is_exact))
}

/// The value at the start of `text`, and what follows it.
fn leading_value(text: &str) -> Option<(Value, &str)> {
    crate::logs::members::next_value(text).or_else(|| literal::leading(text))
}
