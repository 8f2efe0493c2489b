//! What could be done about one difference.

use permadiff::{Error, Path, RuleBuilder, Rules};

use crate::pair::Id;

/// The name that reports give to rules under trial, and to learned ones.
pub const SOURCE: &str = "learned rules";

/// The ways to explain a difference, from the one that hides least to the one that hides most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    Quantity,
    Duration,
    Json,
    Image,
    Yaml,
    JsonUnordered,
    CommaSet,
    Ini,
    ZeroIsAbsent,
    Unordered,
    AtLeast,
    Superset,
    Ignore,
}

impl Remedy {
    /// The modes that compare two scalars, in the order in which to try them.
    pub const FOR_SCALARS: [Self; 9] = [
        Self::Quantity,
        Self::Duration,
        Self::Json,
        Self::Image,
        Self::Yaml,
        Self::JsonUnordered,
        Self::CommaSet,
        Self::Ini,
        Self::AtLeast,
    ];

    /// `ignore`, or the mode's name under `compare`.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Quantity => "quantity",
            Self::Duration => "duration",
            Self::Json => "json",
            Self::Image => "image",
            Self::Yaml => "yaml",
            Self::JsonUnordered => "json-unordered",
            Self::CommaSet => "comma-set",
            Self::Ini => "ini",
            Self::ZeroIsAbsent => "zero-is-absent",
            Self::Unordered => "unordered",
            Self::AtLeast => "at-least",
            Self::Superset => "superset",
            Self::Ignore => "ignore",
        }
    }

    /// Adds a path to a rule, under this remedy.
    pub fn add_to(self, rule: RuleBuilder, path: &Path) -> Result<RuleBuilder, Error> {
        match self {
            Self::Ignore => Ok(rule.ignore(path.clone())),
            _ => rule.compare(path.clone(), self.verb()),
        }
    }

    /// The real edits that no longer show.
    pub fn hides(self) -> &'static str {
        match self {
            Self::Quantity => "only another spelling of the same amount, such as 0.5Gi for 512Mi",
            Self::Duration => "only another spelling of the same duration, such as 60m for 1h",
            Self::Json => "only the layout and key order of the JSON text",
            Self::Image => "a move to another registry, and a digest dropped from the same tag",
            Self::Yaml => "the layout, key order and comments of the YAML text",
            Self::JsonUnordered => {
                "the layout of the JSON text, and the order in each of its arrays"
            }
            Self::CommaSet => "the order of the items between the commas",
            Self::Ini => {
                "the layout and comments of the file, and the order of its sections and keys"
            }
            Self::ZeroIsAbsent => {
                "adding or removing a field that holds false, 0 or an empty value"
            }
            Self::Unordered => "a change of order, in the list and in any list inside it",
            Self::AtLeast => "lowering the value, and raising it no further than live's",
            Self::Superset => "removing an item, and a change of order",
            Self::Ignore => "every edit at or under these paths, and their removal",
        }
    }

    /// Describes a difference for which this is the narrowest remedy.
    pub fn symptom(self) -> &'static str {
        match self {
            Self::Quantity => "The same amount comes in another spelling",
            Self::Duration => "The same duration comes in another spelling",
            Self::Json => "The same JSON comes in another layout",
            Self::Image => "The same image comes from a mirror or with a digest",
            Self::Yaml => "The same YAML comes in another layout",
            Self::JsonUnordered => "The same JSON comes with its arrays in another order",
            Self::CommaSet => "The same comma-separated items come in another order",
            Self::Ini => "The same settings come in another order or layout",
            Self::ZeroIsAbsent => "A zero value is dropped or added",
            Self::Unordered => "The same items come in another order",
            Self::AtLeast => "The value is raised",
            Self::Superset => "Items are added to the list",
            Self::Ignore => "The value is replaced",
        }
    }
}

/// One path and what to do about it. It holds no value, since rule files get committed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Proposal {
    pub remedy: Remedy,
    pub reason: String,
    pub path: Path,
}

/// An object that the evidence covers, whether or not it needs a rule.
pub struct Examined {
    pub id: Id,
    pub proposals: Vec<Proposal>,
}

/// One rule for each remedy and path, in order and without `match`, to try them on an object.
pub fn trial_rules<'a>(
    proposals: impl IntoIterator<Item = (Remedy, &'a Path)>,
) -> Result<Rules, Error> {
    let rules = proposals.into_iter().map(|(remedy, path)| remedy.add_to(RuleBuilder::new(), path));
    Ok(Rules::new(SOURCE, rules.collect::<Result<Vec<_>, _>>()?))
}
