//! Finds the object that a message names.

use super::{Subject, is_name};
use crate::logs::general::wording::{self, Action};
use crate::logs::kinds;

/// Words that follow a kind, and are not its name.
const NOT_NAMES: &str = "a according after already and annotations are as at because before but by changes config \
    configuration containers data definition diff differs does due env environment field for from has have if image \
    in is labels metadata must name needs not now of on path pods replicas resource resources restart rollout since so \
    spec status success template that the to update using via volumes was which will with";

/// Any word after a kind is taken for a name only if the message `is_alone`, with no field that
/// could hold one.
pub(super) fn find(headline: &str, is_alone: bool) -> Subject {
    let tokens = headline.split([' ', '\t', '(', ')']).filter(|it| !it.is_empty()).collect();
    let sentence = Sentence { text: headline, tokens, is_alone };
    let places = 0..sentence.tokens.len();
    let mentions = places.filter_map(|at| Some((at, sentence.mention(at)?)));
    // In `Updating the workload with new endpoints`, no Endpoints are written.
    let with = sentence.tokens.iter().position(|it| *it == "with").unwrap_or(usize::MAX);
    let mentions: Vec<_> = mentions
        .filter(|(at, it)| *at < with || it.name.is_some() || sentence.follows_verb(*at))
        .collect();
    let best =
        mentions.iter().min_by_key(|(at, it)| (it.name.is_none(), !sentence.follows_verb(*at)));
    let Some((at, best)) = best.cloned() else { return Subject::default() };
    let best =
        Subject { namespace: best.namespace.clone().or(sentence.namespace_after(at + 2)), ..best };
    match mentions.first() {
        // In `Updating Deployment for Kafka logs`, the name is the owner's.
        Some((first, written)) if *first < at && sentence.word(at - 1) == "for" => {
            Subject { owner: Some(Box::new(best)), ..written.clone() }
        }
        _ => best,
    }
}

/// The first name in quotes or brackets, for a message that names no kind.
pub(super) fn quoted_name(headline: &str) -> Option<Subject> {
    let quoted = headline.split(['"', '\'']).nth(1).filter(|it| it.len() < 40);
    let bracketed = || headline.split(['[', ']']).nth(1).filter(|it| it.contains('/'));
    Subject::of_name(quoted.or_else(bracketed)?)
}

struct Sentence<'a> {
    text: &'a str,
    tokens: Vec<&'a str>,
    is_alone: bool,
}

impl Sentence<'_> {
    fn word(&self, at: usize) -> &str {
        let token = self.tokens.get(at).copied().unwrap_or_default();
        token.trim_matches(|c: char| "\"'`,.:;[]<>\\".contains(c))
    }

    fn is_verb(&self, at: usize) -> bool {
        wording::of_text(self.word(at)).is_write()
    }

    fn follows_verb(&self, at: usize) -> bool {
        at > 0 && self.is_verb(at - 1) && !self.tokens[at - 1].ends_with('.')
    }

    fn namespace_after(&self, start: usize) -> Option<String> {
        let marker = (start..start + 4).find(|at| matches!(self.word(*at), "namespace" | "-n"))?;
        Some(self.word(marker + 1).to_owned()).filter(|it| is_name(it))
    }

    fn mention(&self, at: usize) -> Option<Subject> {
        let (word, next) = (self.word(at), self.word(at + 1));
        // `Deployment/shop/web`, `Deployment:shop:web`, or `widget.example.com/web configured`.
        let with_colons = || Some(word).filter(|it| it.matches(':').count() == 2);
        let reference = Subject::of_reference(word)
            .or_else(|| Subject::of_reference(&with_colons()?.replace(':', "/")));
        if let Some(reference) = reference {
            let is_outcome = word.contains('.')
                && next.ends_with("ed")
                && wording::of_text(next) != Action::Other;
            let is_kind = word.starts_with(char::is_uppercase) || reference.api_version.is_some();
            return (is_kind || is_outcome).then_some(reference);
        }
        // `web of type Deployment`.
        if next == "of" && matches!(self.word(at + 2), "type" | "Type" | "kind") {
            return Some(Subject::of_name(word)?.or(Subject::of_kind(self.word(at + 3))?));
        }
        // `Updating the shop-web Deployment`, or `Resource web (Deployment)`.
        let before = at.checked_sub(1).map_or("", |at| self.word(at));
        if kinds::builtin(next).is_some()
            && ((before.eq_ignore_ascii_case("resource")
                && self.text.contains(&format!("{word} ({next})")))
                || (word.contains('-') && (self.follows_verb(at) || before == "the")))
        {
            return Some(Subject::of_name(word)?.or(Subject::of_kind(next)?));
        }
        Some(self.kind(at)?.or(self.name_after(at).unwrap_or_default()))
    }

    /// A custom kind is known by its capitals or by its place in the sentence.
    fn kind(&self, at: usize) -> Option<Subject> {
        let (word, next) = (self.word(at), self.word(at + 1));
        let kind = Subject::of_kind(word).filter(|_| !word.contains('.') || word.contains("v1"))?;
        if kind.api_version.is_some() {
            return Some(kind);
        }
        let rest = word.strip_prefix(char::is_uppercase)?;
        let is_camel_case = rest.contains(char::is_uppercase) && rest.contains(char::is_lowercase);
        let is_noun = !word.ends_with("ing") && !word.ends_with("ed") && !self.is_verb(at);
        let is_placed = next.contains('/')
            || (at == 0 && matches!(next, "must" | "needs"))
            || self.follows_verb(at);
        (is_camel_case || (is_noun && is_placed)).then_some(kind)
    }

    fn name_after(&self, kind: usize) -> Option<Subject> {
        let at =
            kind + 1 + usize::from(matches!(self.word(kind + 1), "named" | "resource" | "object"));
        let word = self.word(at);
        let is_marked =
            self.tokens.get(at)?.contains(['"', '\'']) || self.namespace_after(at).is_some();
        let may_be_english = !self.is_alone || word.ends_with("ed") || word.ends_with("ly");
        let is_english = word.bytes().all(|byte| byte.is_ascii_lowercase())
            && (NOT_NAMES.split(' ').any(|it| it == word) || (may_be_english && !is_marked));
        Subject::of_name(word).filter(|_| !is_english).or_else(|| {
            // `Update Service success: shop/web`, or `Updating Service, name: web`.
            let is_name = |at: &usize| {
                self.word(at - 1) == "name"
                    || (self.tokens[at - 1].ends_with(':') && self.word(*at).contains('/'))
            };
            Subject::of_name(self.word((at..self.tokens.len()).find(is_name)?))
        })
    }
}
