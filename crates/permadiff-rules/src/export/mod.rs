//! Translates rules into the settings of other tools.

mod argocd;
mod atomic;
mod exclusion;
mod flux;
mod jq;
mod postgres;
mod regex;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use permadiff::yaml::write as yaml;
use permadiff::{Rule, Rules};

use crate::Pair;

/// A tool whose settings can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tool {
    /// The `ignoreDifferences` of an Argo CD Application.
    ArgoCd,
    /// The `driftDetection.ignore` of a Flux HelmRelease.
    Flux,
    /// The `ignored_annotations` of Zalando's postgres-operator.
    PostgresOperator,
    /// The `ignore` of a Flux Kustomization.
    FluxKustomization,
}

/// Settings for another tool, and how they differ from the rules.
#[derive(Debug)]
pub struct Export {
    text: String,
    warnings: Vec<String>,
}

impl Export {
    /// The settings, as YAML.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where the settings hide more than permadiff does, and what they leave out.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// Translates the rules. It also covers the differences in `pairs` that permadiff ignores without a
/// rule and that the tool would report.
pub fn export(tool: Tool, rules: &Rules, pairs: &[Pair]) -> Export {
    let (input, mut warnings) = (Input::new(rules, pairs), Warnings::default());
    let mut text = match tool {
        Tool::ArgoCd => argocd::export(&input, &mut warnings),
        Tool::Flux => flux::export(flux::Kind::HelmRelease, &input, &mut warnings),
        Tool::FluxKustomization => flux::export(flux::Kind::Kustomization, &input, &mut warnings),
        Tool::PostgresOperator => postgres::export(&input, &mut warnings),
    };
    for pair in pairs.iter().filter(|pair| !pair.report.changes().is_empty()) {
        let count = pair.report.changes().len();
        let changes = if count == 1 { "change" } else { "changes" };
        warnings.add(format!(
            "{pair}: the export does not hide {count} real {changes}; `permadiff diff` has the details, and `permadiff rules learn` writes rules"
        ));
    }
    if text.ends_with(" []\n") {
        let why = format!("the export is empty: {}", input.why_nothing());
        text = yaml::comment("", &why) + &text;
        warnings.add(why);
    }
    Export { text, warnings: warnings.in_order }
}

/// What there is to translate.
struct Input<'a> {
    rules: &'a Rules,
    pairs: &'a [Pair],
    selected: HashMap<*const Rule, Vec<&'a Pair>>,
}

impl<'a> Input<'a> {
    fn new(rules: &'a Rules, pairs: &'a [Pair]) -> Self {
        let mut selected: HashMap<*const Rule, Vec<_>> = HashMap::new();
        for pair in pairs {
            for rule in rules.matching(&pair.desired, &pair.live).iter() {
                selected.entry(rule).or_default().push(pair);
            }
        }
        Self { rules, pairs, selected }
    }

    fn why_nothing(&self) -> String {
        let ignored: usize = self.pairs.iter().map(|pair| pair.report.ignored().len()).sum();
        let has_changes = self.pairs.iter().any(|pair| !pair.report.changes().is_empty());
        let rules = match self.rules.iter().next() {
            Some(_) => "no rule has a part that the tool can take",
            None => "there are no rules",
        };
        let objects = match ignored {
            _ if self.pairs.is_empty() => "no objects were given",
            _ if !self.pairs.iter().any(Pair::has_live) => {
                "no object has a live side to compare with"
            }
            _ if has_changes => {
                "the tool would report only real changes, which a sync or a rule must settle"
            }
            0 => "the objects do not differ from their manifests",
            _ => "the tool passes over the objects' harmless differences by itself",
        };
        format!("{rules}, and {objects}")
    }

    fn selected_by(&self, rule: *const Rule) -> impl Iterator<Item = &'a Pair> {
        self.selected.get(&rule).into_iter().flatten().copied()
    }
}

/// Keeps each distinct warning once.
#[derive(Default)]
struct Warnings {
    in_order: Vec<String>,
    seen: HashSet<String>,
}

impl Warnings {
    /// The export hides `what`, which permadiff would report.
    fn wider(&mut self, subject: impl Display, what: impl Display) {
        self.add(format!("{subject}: the export hides more than permadiff does: {what}"));
    }

    fn left_out(&mut self, subject: impl Display, why: impl Display) {
        self.add(format!("{subject}: cannot be expressed, and is left out: {why}"));
    }

    fn add(&mut self, message: String) {
        if self.seen.insert(message.clone()) {
            self.in_order.push(message);
        }
    }
}
