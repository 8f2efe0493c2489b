//! Builds rules in code.

use super::mode::Mode;
use super::{Rule, RuleNote, Rules, Target};
use crate::{Error, Path};

/// A rule under construction. [`Rules::new`] finishes it.
///
/// ```
/// use permadiff::{RuleBuilder, Rules};
///
/// let rule = RuleBuilder::new().kind("Certificate").compare("spec.lifetime".parse()?, "duration")?;
/// let rules = Rules::new("my-operator", [rule.reason("The webhook respells it.")]);
/// assert!(rules.to_string().contains("spec.lifetime: duration"));
/// # Ok::<(), permadiff::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct RuleBuilder(Rule);

impl Rules {
    /// Rules that were built in code. `source` names them in reports.
    pub fn new(source: &str, rules: impl IntoIterator<Item = RuleBuilder>) -> Self {
        let finish = |(index, RuleBuilder(rule))| Rule {
            note: RuleNote { source: source.to_owned(), index, ..rule.note },
            ..rule
        };
        Self::indexed(rules.into_iter().enumerate().map(finish).collect())
    }

    /// Rules under which whatever only live has at these paths is a change.
    pub(crate) fn enforcing(paths: Vec<Path>, reason: &str) -> Self {
        let rule = RuleBuilder(Rule { enforce: paths, ..Rule::empty() });
        Self::new("permadiff", [rule.reason(reason)])
    }

    /// Rules under which these paths are never compared.
    pub(crate) fn ignoring(paths: Vec<Path>, reason: &str) -> Self {
        let rule = RuleBuilder(Rule { ignore: paths, ..Rule::empty() });
        Self::new("permadiff", [rule.reason(reason)])
    }
}

impl Default for RuleBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl RuleBuilder {
    /// A rule that matches every object and does nothing yet.
    pub fn new() -> Self {
        Self(Rule::empty())
    }

    #[doc(hidden)]
    pub fn matching(target: Target) -> Self {
        Self(Rule { target, ..Rule::empty() })
    }

    /// Matches the API group against a glob. The core group is the empty text.
    pub fn group(mut self, glob: impl Into<String>) -> Self {
        self.0.target.group = Some(glob.into());
        self
    }

    /// Matches the kind against a glob.
    pub fn kind(mut self, glob: impl Into<String>) -> Self {
        self.0.target.kind = Some(glob.into());
        self
    }

    /// Matches the namespace against a glob.
    pub fn namespace(mut self, glob: impl Into<String>) -> Self {
        self.0.target.namespace = Some(glob.into());
        self
    }

    /// Matches the name against a glob.
    pub fn name(mut self, glob: impl Into<String>) -> Self {
        self.0.target.name = Some(glob.into());
        self
    }

    /// Requires a label, and matches its value against a glob.
    pub fn label(mut self, key: impl Into<String>, glob: impl Into<String>) -> Self {
        self.0.target.labels.push((key.into(), glob.into()));
        self
    }

    /// Adds a glob for field managers whose values win.
    pub fn ignore_manager(mut self, glob: impl Into<String>) -> Self {
        self.0.ignore_managers.push(glob.into());
        self
    }

    /// Adds a path that is never compared.
    pub fn ignore(mut self, path: Path) -> Self {
        self.0.ignore.push(path);
        self
    }

    /// Adds a path with a mode, named as in a rule file.
    ///
    /// # Errors
    /// If there is no such mode.
    pub fn compare(mut self, path: Path, mode: &str) -> Result<Self, Error> {
        self.0.compare.push((path, Mode::named(mode)?));
        Ok(self)
    }

    /// Sets the text that is shown beside each difference that the rule decides.
    pub fn reason(mut self, reason: impl Into<String>) -> Self {
        self.0.note.reason = Some(reason.into());
        self
    }

    /// Sets a comment, which is written above the rule when the rules are displayed.
    pub fn comment(mut self, comment: impl Into<String>) -> Self {
        self.0.comment = Some(comment.into());
        self
    }
}
