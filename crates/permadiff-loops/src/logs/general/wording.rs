//! What a message says happened, judged by its English words.

use std::sync::LazyLock;

use permadiff::Path;
use regex::{Regex, RegexSet};

use crate::logs::members::text;
use crate::logs::pattern;
use crate::logs::record::Record;
use crate::volatile::is_volatile;

const MAX_HEADLINE_BYTES: usize = 400;

/// Fields that hold the outcome, as controller-runtime's `CreateOrUpdate` returns it.
const OUTCOME_KEYS: &[&str] = &["operation", "op", "result", "action", "outcome"];

/// Words that name what is written, so a new value beside one is ordinary work.
const SETTING_WORDS: &[&str] = &["image", "replica", "partition", "size"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// No write, whatever else it shows: a wait, a dry run, a status or an ignored difference.
    Irrelevant,
    /// The write lost a race, and will be tried again.
    Conflict,
    Failure,
    Unchanged,
    /// The object is created or deleted.
    Replace,
    /// Pods are restarted.
    Roll,
    /// A write, or a finding that one is needed.
    Update,
    /// It may introduce a difference, but alone it proves no write.
    Compare,
    /// It says nothing of the kind.
    Other,
}

impl Action {
    pub(super) fn is_write(self) -> bool {
        matches!(self, Self::Replace | Self::Roll | Self::Update)
    }
}

/// The first phrase that a message holds decides. Words are in lower case, with one blank between.
const PHRASES: &[(Action, &str)] = &[
    (Action::Irrelevant, "ignor(e|ed|es|ing)|dry ?run|would|wait(s|ing)?|whether|if|watching"),
    (
        Action::Irrelevant,
        r"(updat|patch|writ|sett?|chang)\w* (\w+ ){0,3}(status|conditions?|finalizers?)",
    ),
    (Action::Irrelevant, r"updat\w+ (the )?(metrics?|cache|index) (for|of)"),
    (Action::Irrelevant, r"status (\w+ ){0,2}(updat|patch|chang|diff)\w*"),
    (Action::Irrelevant, r"(update|delete|create) (event|handler)|received|enqueu\w+|validat\w+"),
    (Action::Irrelevant, "(is|are|still) (being|updating|rolling)|roll(ed|ing) out|in progress"),
    (
        Action::Irrelevant,
        r"(creat|add|updat)(e|ed|ing)? (or )?(updat|patch|creat)(e|ed|ing)?|ensur\w+",
    ),
    (Action::Update, r"not (up to date|in sync|equal|identical)"),
    (
        Action::Unchanged,
        r"unchanged|up to date|in sync|identical|(is|are) (equal|the same)|skip\w*",
    ),
    (
        Action::Unchanged,
        r"no (\w+ )?(changes?|diffs?|differences?|updates?|need|drift|patch)|nothing",
    ),
    (
        Action::Unchanged,
        r"(not|doesnt|didnt) (been |be )?(chang|patch|updat|modif|need|requir|differ|roll|restart)\w*",
    ),
    (Action::Replace, "(re)?creat(e|ed|ing)|delet(e|ed|ing)"),
    (
        Action::Roll,
        "rolling|rolled|restart(ed|ing)|(rollout|restart) (is )?(required|needed)|needs? (a |to be )?(restart|rollout)",
    ),
    (
        Action::Update,
        "updat(e|ed|ing)|patch(ed|ing)|(re)?configured|upgrad(ed|ing|e succeeded)|replac(ed|ing)|re ?issu(e|ed|ing)",
    ),
    (
        Action::Update,
        "overwrit(ing|ten)|revert(ed|ing)|out of (sync|date)|outdated|differs?|drift(ed)?|not match",
    ),
    (Action::Unchanged, "already exists"),
    (
        Action::Compare,
        "diffs?|differences?|different|chang(e|ed|es|ing)|modified|mismatch|patch|merging|appl(ying|ied)",
    ),
];

static PHRASE_SET: LazyLock<RegexSet> = LazyLock::new(|| {
    let phrases = PHRASES.iter().map(|(_, phrase)| format!("(?-u) (?:{phrase}) "));
    RegexSet::new(phrases).expect("the phrases are valid")
});
/// client-go logs an Event after the object that it is filed under, which is often the operator.
static EVENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^Event\(.*?\): type: '\w+' reason: '\w+' "));

/// The message up to its first line break or brace, where a difference may begin.
pub(super) fn headline(message: &str) -> &str {
    let message = message[EVENT.find(message).map_or(0, |event| event.end())..].trim_start();
    let line = message.split(['\n', '{']).next().unwrap_or_default();
    line[..line.floor_char_boundary(MAX_HEADLINE_BYTES)].trim_end_matches([' ', '['])
}

pub(super) fn action(record: &Record, headline: &str) -> Action {
    let error = ["error", "err"].iter().find_map(|key| text(&record.fields, key));
    let error = error.filter(|error| !matches!(*error, "" | "nil" | "<nil>"));
    let says = |text: &str| headline.contains(text) || error.is_some_and(|it| it.contains(text));
    if says("object has been modified") {
        return if says("status") { Action::Irrelevant } else { Action::Conflict };
    }
    let is_dry_run = ["dryRun", "dry-run", "dry_run"]
        .iter()
        .filter_map(|key| record.fields.get(*key))
        .any(|flag| {
            ["true", "all", "server"].iter().any(|it| flag.to_string().to_lowercase().contains(it))
        });
    if is_dry_run {
        return Action::Irrelevant;
    }
    let words = words(headline);
    let has_failed =
        [" failed ", " error ", " unable ", " cannot "].iter().any(|it| words.contains(it));
    if record.is_error || (has_failed && !words.contains(" because ")) {
        return Action::Failure;
    }
    let outcomes = OUTCOME_KEYS.iter().filter_map(|key| text(&record.fields, key));
    let mut outcomes = outcomes.filter(|it| it.ends_with("ed")).map(of_text);
    outcomes.find(|action| *action != Action::Other).unwrap_or_else(|| of_text(headline))
}

pub(super) fn of_text(text: &str) -> Action {
    let of_words = |words: &str| {
        let first = PHRASE_SET.matches(words).into_iter().next();
        first.map_or(Action::Other, |index| PHRASES[index].0)
    };
    // A reason or a value may hold any word, so the clause before it decides if it can.
    let words = words(text);
    let ends = [" because ", " due ", " since ", " after ", " from "].map(|it| words.find(it));
    match ends.into_iter().flatten().min().map(|end| of_words(&words[..=end])) {
        None | Some(Action::Other | Action::Compare) => of_words(&words),
        Some(action) => action,
    }
}

/// Whether the message speaks of an object, although it names no kind.
pub(super) fn has_noun(headline: &str) -> bool {
    words(headline)
        .split(' ')
        .any(|word| matches!(word, "resource" | "object" | "release" | "workload"))
}

/// Whether the message announces a write that may yet be called off.
pub(super) fn is_intention(headline: &str) -> bool {
    let verbs = words(headline);
    ![
        " updated ",
        " patched ",
        " requested ",
        " configured ",
        " created ",
        " deleted ",
        " reconciled ",
    ]
    .iter()
    .any(|verb| verbs.contains(verb))
}

/// The plain words, with a blank on both sides of each. Names, paths and pairs are left out.
pub(super) fn words(text: &str) -> String {
    const HYPHENATED: &[&str] = &["up-to-", "out-of-", "in-sync", "dry-run", "re-", "create/"];
    let mut words = String::from(" ");
    for token in text.split([' ', '\t', ':', '(', ')']) {
        let mut word = token.trim_matches(|c: char| !c.is_alphanumeric()).to_ascii_lowercase();
        if HYPHENATED.iter().any(|start| word.starts_with(start)) || word.ends_with("/updating") {
            word = word.replace(['-', '/'], " ");
        }
        word.retain(|c| c != '\'');
        if !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b' ') {
            words.extend([&word, " "]);
        }
    }
    words
}

pub(super) fn is_setting(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SETTING_WORDS.iter().any(|word| name.contains(word)) && !name.contains("replicaset")
}

/// The words that tell one message from another. Counters, ids, times and durations are left out,
/// but not a value that something is set to, nor the items of a list.
pub(super) fn telling_words(text: &str) -> Vec<&str> {
    let words = || text.split([' ', '\t', ',']);
    let (mut before, mut following, mut is_in_list) = ("", words().skip(1), false);
    let kept = words().filter(|word| {
        let before = std::mem::replace(&mut before, word);
        let is_counted = following.next().is_some_and(is_setting) && word.parse::<u32>().is_ok();
        let is_set =
            is_counted || is_setting(before) || matches!(before, "to" | "from" | "->" | "version");
        let is_stamp =
            || !word.contains('/') && is_volatile(&Path::default(), None, Some(&(*word).into()));
        let is_item = is_in_list || word.starts_with('[');
        is_in_list = is_item && !word.contains(']');
        !word.contains(|c: char| c.is_ascii_digit())
            || word.contains('@')
            || ((is_set || is_item) && !is_stamp())
    });
    kept.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())).collect()
}
