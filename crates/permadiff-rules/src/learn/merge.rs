//! Joins the proposals of many objects into few rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use permadiff::{Error, Path, RuleBuilder, Rules, Segment, glob};

use super::proposal::{self, Examined, Proposal, Remedy};

/// A rule's `match`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Scope<'a> {
    group: &'a str,
    kind: &'a str,
    namespace: Names<'a>,
    name: Names<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Names<'a> {
    Exactly(&'a str),
    /// Those that start with the first text and end with the second. One of the two is empty.
    Between(&'a str, &'a str),
}

/// Objects share a rule unless its `match` would take in an object that is known not to need it.
pub fn rules(objects: &[Examined]) -> Result<Rules, Error> {
    let scopes: Vec<Scope<'_>> = objects.iter().map(Scope::of).collect();
    let mut shared = Vec::new();
    for (proposal, proposers) in proposers(objects) {
        let own: Vec<_> = proposers.into_iter().map(|position| scopes[position]).collect();
        shared.extend(own.iter().copied().reduce(Scope::join).map(|joint| (proposal, joint, own)));
    }
    let mut sizes: HashMap<Scope<'_>, usize> =
        shared.iter().map(|(_, joint, _)| (*joint, 0)).collect();
    for wider in scopes.iter().flat_map(|scope| scope.containers()) {
        sizes.entry(wider).and_modify(|size| *size += 1);
    }

    let mut rules: BTreeMap<_, BTreeSet<&Path>> = BTreeMap::new();
    for (proposal, joint, own) in &shared {
        let scopes = if sizes[joint] > own.len() { own } else { std::slice::from_ref(joint) };
        for scope in scopes {
            let key = (proposal.remedy, *scope, &*proposal.reason);
            rules.entry(key).or_default().insert(&proposal.path);
        }
    }
    let rules = rules.into_iter().map(|((remedy, scope, reason), paths)| {
        let has_index = paths.iter().flat_map(|path| path.segments()).any(Segment::is_index);
        let caveat = if has_index { " An index names whichever item stands there." } else { "" };
        let rule =
            scope.rule().reason(reason).comment(format!("Hides {}.{caveat}", remedy.hides()));
        paths.into_iter().try_fold(rule, |rule, path| remedy.add_to(rule, path))
    });
    Ok(Rules::new(proposal::SOURCE, rules.collect::<Result<Vec<_>, _>>()?))
}

/// Each proposal, with the positions of the objects of one kind that need it.
fn proposers(objects: &[Examined]) -> impl Iterator<Item = (Proposal, BTreeSet<usize>)> {
    let all = || {
        objects.iter().enumerate().flat_map(|(position, object)| {
            let kind = (object.id.group(), &object.id.kind);
            object.proposals.iter().map(move |proposal| (position, kind, proposal))
        })
    };
    // A mirror that serves two containers serves them all, and `image` still shows every upgrade.
    let mut images: HashMap<_, BTreeSet<&Path>> = HashMap::new();
    for (_, kind, image) in all().filter(|(.., proposal)| proposal.remedy == Remedy::Image) {
        images.entry((kind, in_any_container(&image.path))).or_default().insert(&image.path);
    }
    let mut proposers: BTreeMap<_, BTreeSet<usize>> = BTreeMap::new();
    for (position, kind, proposal) in all() {
        let mut proposal = proposal.clone();
        if proposal.remedy == Remedy::Image {
            let wide = (kind, in_any_container(&proposal.path));
            if images[&wide].len() > 1 {
                proposal.path = wide.1;
            }
        }
        proposers.entry((kind, proposal)).or_default().insert(position);
    }
    proposers.into_iter().map(|((_, proposal), positions)| (proposal, positions))
}

fn in_any_container(path: &Path) -> Path {
    match path.segments() {
        [list @ .., Segment::Item(_), field] if *field == Segment::Field("image".into()) => {
            list.iter().cloned().chain([Segment::AnyItem, field.clone()]).collect()
        }
        _ => path.clone(),
    }
}

impl<'a> Scope<'a> {
    fn of(Examined { id, .. }: &'a Examined) -> Self {
        let names = |name: &'a str| if name.is_empty() { Names::ANY } else { Names::Exactly(name) };
        let namespace = names(id.namespace.as_deref().unwrap_or_default());
        Self { group: id.group(), kind: &id.kind, namespace, name: names(&id.name) }
    }

    fn join(self, other: Self) -> Self {
        Self {
            namespace: self.namespace.join(other.namespace),
            name: self.name.join(other.name),
            ..self
        }
    }

    /// Every scope that contains this one.
    fn containers(self) -> impl Iterator<Item = Self> {
        self.namespace.containers().flat_map(move |namespace| {
            self.name.containers().map(move |name| Self { namespace, name, ..self })
        })
    }

    fn rule(self) -> RuleBuilder {
        let mut rule =
            RuleBuilder::new().group(glob::escape(self.group)).kind(glob::escape(self.kind));
        if let Some(glob) = self.namespace.glob() {
            rule = rule.namespace(glob);
        }
        if let Some(glob) = self.name.glob() {
            rule = rule.name(glob);
        }
        rule
    }
}

impl Names<'_> {
    const ANY: Self = Self::Between("", "");

    /// `None` for any name.
    fn glob(self) -> Option<String> {
        match self {
            Self::Between("", "") => None,
            Self::Exactly(name) => Some(glob::escape(name).into_owned()),
            Self::Between(start, end) => {
                Some(format!("{}*{}", glob::escape(start), glob::escape(end)))
            }
        }
    }

    /// The whole words that both start with, or else end with: `pg-main` and `pg-misc` give `pg-*`.
    fn join(self, other: Self) -> Self {
        let is_common = |names: &Self| other.containers().any(|theirs| theirs == *names);
        self.containers().find(is_common).unwrap_or(Self::ANY)
    }

    /// Every pattern that contains this one, best first: `a-b` gives `a-b`, `a-*`, `*-b` and `*`.
    fn containers(self) -> impl Iterator<Item = Self> {
        const BREAKS: [char; 2] = ['-', '.'];
        let (exact, start, end) = match self {
            Self::Exactly(name) => (Some(self), name, name),
            Self::Between(start, end) => (None, start, end),
        };
        let starts = start.rmatch_indices(BREAKS).map(|(at, _)| Self::Between(&start[..=at], ""));
        let ends = end.match_indices(BREAKS).map(|(at, _)| Self::Between("", &end[at..]));
        exact.into_iter().chain(starts).chain(ends).chain([Self::ANY])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_join_at_whole_words() {
        for (names, expected) in [
            (&["pg", "pg"][..], Some("pg")),
            (&["pg-main", "pg-misc"], Some("pg-*")),
            (&["a-b-c", "a-b-d", "a-e"], Some("a-*")),
            (&["shop-db", "blog-db", "my-wiki-db"], Some("*-db")),
            (&["web", "worker"], None),
            (&["a*-1", "a*-2"], Some(r"a\*-*")),
        ] {
            let names = names.iter().map(|name| Names::Exactly(name));
            assert_eq!(names.reduce(Names::join).unwrap().glob().as_deref(), expected);
        }
    }
}
