//! Joins the lessons of many objects into few rules.

use std::collections::{BTreeMap, BTreeSet};

use permadiff::{Path, Segment};

use super::lesson::{Lesson, Remedy, Studied};
use crate::rules::paths;

/// A rule before it is written.
pub struct Draft {
    pub scope: Scope,
    pub remedy: Remedy,
    pub reason: String,
    pub paths: BTreeSet<Path>,
}

/// A rule's `match`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub group: String,
    pub kind: String,
    pub namespace: Names,
    pub name: Names,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Names {
    Exactly(String),
    /// Those that start with the first text and end with the second.
    Between(String, String),
}

pub fn drafts(studied: &[Studied]) -> Vec<Draft> {
    let mut kinds: BTreeMap<_, Vec<&Studied>> = BTreeMap::new();
    for object in studied {
        kinds.entry((&object.group, &object.kind)).or_default().push(object);
    }
    let mut rules: BTreeMap<_, BTreeSet<Path>> = BTreeMap::new();
    for objects in kinds.values() {
        for (lesson, learners) in learners(objects) {
            for scope in scopes(&learners, objects) {
                let key = (lesson.remedy, scope, lesson.reason.clone());
                rules.entry(key).or_default().insert(lesson.path.clone());
            }
        }
    }
    let draft = |((remedy, scope, reason), paths)| Draft { scope, remedy, reason, paths };
    rules.into_iter().map(draft).collect()
}

/// Each lesson, with the positions of the objects that teach it.
fn learners(objects: &[&Studied]) -> BTreeMap<Lesson, BTreeSet<usize>> {
    let lessons = || {
        objects
            .iter()
            .enumerate()
            .flat_map(|(at, object)| object.lessons.iter().map(move |l| (at, l)))
    };
    // A mirror that serves two containers serves them all, and `image` still shows every upgrade.
    let mut images: BTreeMap<Path, BTreeSet<&Path>> = BTreeMap::new();
    for (_, lesson) in lessons().filter(|(_, lesson)| lesson.remedy == Remedy::Image) {
        images.entry(in_any_container(&lesson.path)).or_default().insert(&lesson.path);
    }
    let mut learners: BTreeMap<Lesson, BTreeSet<usize>> = BTreeMap::new();
    for (position, lesson) in lessons() {
        let wide = in_any_container(&lesson.path);
        let widens =
            lesson.remedy == Remedy::Image && images.get(&wide).is_some_and(|seen| seen.len() > 1);
        let path = if widens { wide } else { lesson.path.clone() };
        learners.entry(Lesson { path, ..lesson.clone() }).or_default().insert(position);
    }
    learners
}

fn in_any_container(path: &Path) -> Path {
    match path.segments() {
        [list @ .., Segment::Item(_), field] if *field == Segment::Field("image".into()) => {
            list.iter().cloned().chain([Segment::AnyItem, field.clone()]).collect()
        }
        _ => path.clone(),
    }
}

/// One scope for all `learners`, unless it would take in an object that is known not to need it.
fn scopes(learners: &BTreeSet<usize>, objects: &[&Studied]) -> Vec<Scope> {
    let own = || learners.iter().map(|&position| Scope::of(objects[position]));
    let Some(joint) = own().reduce(Scope::join) else { return Vec::new() };
    let mut others =
        objects.iter().enumerate().filter(|(position, _)| !learners.contains(position));
    if others.any(|(_, other)| joint.clone().join(Scope::of(other)) == joint) {
        own().collect()
    } else {
        vec![joint]
    }
}

impl Scope {
    fn of(object: &Studied) -> Self {
        let names = |name: &Option<String>| name.clone().map_or(Names::ANY, Names::Exactly);
        let (group, kind) = (object.group.clone(), object.kind.clone());
        Self { group, kind, namespace: names(&object.namespace), name: names(&object.name) }
    }

    fn join(self, other: Self) -> Self {
        Self {
            namespace: self.namespace.join(&other.namespace),
            name: self.name.join(&other.name),
            ..self
        }
    }
}

impl Names {
    const ANY: Self = Self::Between(String::new(), String::new());

    /// `None` for any name.
    pub fn glob(&self) -> Option<String> {
        match self {
            _ if *self == Self::ANY => None,
            Self::Exactly(name) => Some(paths::literal_glob(name)),
            Self::Between(start, end) => {
                Some(format!("{}*{}", paths::literal_glob(start), paths::literal_glob(end)))
            }
        }
    }

    /// The whole words that both start with, or else end with: `pg-main` and `pg-misc` give `pg-*`.
    fn join(&self, other: &Self) -> Self {
        if self == other {
            return self.clone();
        }
        let ([start, end], [other_start, other_end]) = (self.ends(), other.ends());
        let breaks =
            |text: &str| text.match_indices(['-', '.']).map(|(at, _)| at).collect::<Vec<_>>();
        let mut starts = breaks(start).into_iter().rev().map(|at| &start[..=at]);
        let mut ends = breaks(end).into_iter().map(|at| &end[at..]);
        match starts.find(|start| other_start.starts_with(start)) {
            Some(start) => Self::Between(start.to_owned(), String::new()),
            None => {
                let end = ends.find(|end| other_end.ends_with(end)).unwrap_or_default();
                Self::Between(String::new(), end.to_owned())
            }
        }
    }

    fn ends(&self) -> [&str; 2] {
        match self {
            Self::Exactly(name) => [name, name],
            Self::Between(start, end) => [start, end],
        }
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
            let names = names.iter().map(|name| Names::Exactly((*name).to_owned()));
            assert_eq!(names.reduce(|a, b| a.join(&b)).unwrap().glob().as_deref(), expected);
        }
    }
}
