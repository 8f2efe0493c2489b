//! Reads the jq paths that a rule can stand for: fields, items, and `select` on a field's text.

use permadiff::{Path, Segment, glob};
use serde_json::Value;

use super::pattern::MOST_ALTERNATIVES;
use super::{Target, is_map};

/// One way to meet a `select`: the fields that lead to each tested value, with a glob for it.
type Tests = Vec<(Vec<String>, String)>;

struct Reader<'a>(&'a str);

/// The places that an expression names. A `select` before any step narrows the target.
pub(super) fn read(expression: &str, target: &Target) -> Result<Vec<(Target, Path)>, String> {
    let mut reader = Reader(expression);
    let places = reader.pipeline(target).filter(|_| reader.0.trim().is_empty());
    let places = places.ok_or_else(|| match reader.0.trim() {
        "" => "a rule cannot select in this way".to_owned(),
        rest => format!("a rule has nothing like `{rest}`"),
    })?;
    if places.iter().any(|(_, steps)| steps.is_empty()) {
        return Err("it names no field".to_owned());
    }
    Ok(places.into_iter().map(|(target, steps)| (target, steps.into_iter().collect())).collect())
}

impl Reader<'_> {
    fn take(&mut self, word: &str) -> Option<()> {
        self.0 = self.0.trim_start().strip_prefix(word)?;
        Some(())
    }

    fn pipeline(&mut self, target: &Target) -> Option<Vec<(Target, Vec<Segment>)>> {
        let mut places = vec![(target.clone(), Vec::new())];
        loop {
            let start = self.0;
            if self.take("select").is_some() {
                let choices = self.take("(").and_then(|()| self.alternatives())?;
                self.take(")")?;
                let each =
                    places.iter().flat_map(|place| choices.iter().map(|it| narrowed(place, it)));
                let narrower: Option<Vec<_>> = each.take(MOST_ALTERNATIVES + 1).collect();
                let Some(narrower) = narrower.filter(|it| it.len() <= MOST_ALTERNATIVES) else {
                    self.0 = start;
                    return None;
                };
                places = narrower;
            } else if self.take("..").is_some() {
                places.iter_mut().for_each(|(_, steps)| steps.push(Segment::AnyDepth));
            } else if self.take("arrays").is_none() {
                self.0.trim_start().starts_with('.').then_some(())?;
            }
            for step in self.steps()? {
                for (_, steps) in &mut places {
                    let is_key = step == Segment::AnyItem && steps.last().is_some_and(is_map);
                    steps.push(if is_key { Segment::Glob("*".to_owned()) } else { step.clone() });
                }
            }
            if self.take("|").is_none() {
                return Some(places);
            }
        }
    }

    fn steps(&mut self) -> Option<Vec<Segment>> {
        let mut steps = Vec::new();
        loop {
            let has_dot = self.take(".").is_some();
            let name = self.0.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let (name, rest) = self.0.split_at(name.unwrap_or(self.0.len()));
            if has_dot && !name.is_empty() {
                steps.push(Segment::Field(name.to_owned().into()));
                self.0 = rest;
            } else if has_dot && self.0.starts_with('"') {
                steps.push(Segment::Field(self.text()?.into()));
            } else if self.take("[").is_some() {
                steps.push(match self.0.trim_start().starts_with(']') {
                    true => Segment::AnyItem,
                    false => match self.literal()? {
                        Value::String(key) => Segment::Field(key.into()),
                        index => Segment::Index(index.as_u64()?.try_into().ok()?),
                    },
                });
                self.take("]")?;
            } else {
                return Some(steps);
            }
            self.take("?");
        }
    }

    /// Tests that are joined by `and` and `or`.
    fn alternatives(&mut self) -> Option<Vec<Tests>> {
        let mut choices = vec![vec![self.test(true)?]];
        loop {
            if self.take("or").is_some() {
                choices.push(Vec::new());
            } else if self.take("and").is_none() {
                return Some(choices);
            }
            let test = self.test(false)?;
            choices.last_mut()?.push(test);
        }
    }

    fn test(&mut self, is_first: bool) -> Option<(Vec<String>, String)> {
        let is_converted = self.take("(").is_some();
        let field =
            |step| if let Segment::Field(name) = step { Some(name.into_owned()) } else { None };
        let fields = self.steps()?.into_iter().map(field).collect::<Option<Vec<_>>>()?;
        if is_converted {
            ["|", "tostring", ")"].into_iter().try_for_each(|word| self.take(word))?;
        }
        if self.take("==").is_some() {
            let text = match self.literal()? {
                Value::String(text) => text,
                value => Some(value).filter(|it| !it.is_null())?.to_string(),
            };
            return Some((fields, glob::escape(&text).into_owned()));
        }
        self.take("|")?;
        let functions = [("startswith", "", "*"), ("endswith", "*", ""), ("contains", "*", "*")];
        let (_, before, after) =
            functions.into_iter().find(|(name, ..)| self.take(name).is_some())?;
        let text = self.take("(").and_then(|()| self.text())?;
        self.take(")")?;
        // A pipe binds less than `and` and `or`, so beside another test it means something else.
        (is_first && self.0.trim_start().starts_with(')')).then_some(())?;
        Some((fields, format!("{before}{}{after}", glob::escape(&text))))
    }

    fn text(&mut self) -> Option<String> {
        self.literal()?.as_str().map(str::to_owned)
    }

    /// A text, number or flag, which jq spells as JSON does.
    fn literal(&mut self) -> Option<Value> {
        let rest = self.0.trim_start();
        let (value, length) = if rest.starts_with('"') {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter();
            (values.next()?.ok()?, values.byte_offset())
        } else {
            let length = rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len());
            (rest[..length].parse().ok()?, length)
        };
        self.0 = &rest[length..];
        Some(value)
    }
}

/// Puts the tests into the last step's selector, or into the target if there is no step yet.
fn narrowed(
    (target, steps): &(Target, Vec<Segment>),
    tests: &Tests,
) -> Option<(Target, Vec<Segment>)> {
    let (mut target, mut steps) = (target.clone(), steps.clone());
    if tests.iter().any(|(fields, _)| fields.is_empty()) {
        return None;
    }
    let Some(last) = steps.last_mut() else {
        for (fields, glob) in tests {
            let slot = match &fields.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                ["kind"] => &mut target.kind,
                ["metadata", "name"] => &mut target.name,
                ["metadata", "namespace"] => &mut target.namespace,
                ["metadata", "labels", key] => {
                    target.labels.push(((*key).to_owned(), glob.clone()));
                    continue;
                }
                _ => return None,
            };
            slot.replace(glob.clone()).is_none_or(|old| old == *glob).then_some(())?;
        }
        return Some((target, steps));
    };
    (*last == Segment::AnyItem).then_some(())?;
    let keys = tests.iter().map(|(fields, glob)| (fields.join("."), glob.clone()));
    let literals = keys.clone().map(|(key, glob)| Some((key, glob::literal(&glob)?)));
    *last = literals
        .collect::<Option<_>>()
        .map_or_else(|| Segment::ItemGlob(keys.collect()), Segment::Item);
    Some((target, steps))
}
