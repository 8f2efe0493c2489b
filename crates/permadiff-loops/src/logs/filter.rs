//! Narrows the findings down to a namespace or a name.

use permadiff::glob;

use crate::finding::ObjectId;

#[derive(Default)]
pub(super) struct Filter {
    pub namespace: Option<Wanted>,
    pub name: Option<Wanted>,
}

pub(super) struct Wanted {
    glob: String,
    /// The log mentions it. Otherwise it may be misspelt, and having no finding proves nothing.
    is_seen: bool,
}

impl From<String> for Wanted {
    fn from(glob: String) -> Self {
        Self { glob, is_seen: false }
    }
}

impl Filter {
    /// Looks for the wanted names among the words of an operator's line.
    pub(super) fn note(&mut self, line: &str) {
        for wanted in self.namespace.iter_mut().chain(&mut self.name).filter(|it| !it.is_seen) {
            let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c));
            wanted.is_seen = words.any(|word| glob::matches(&wanted.glob, word));
        }
    }

    /// Names are filtered only at the end, because a workload's finding needs its pods' events.
    pub(super) fn admits_audited(&mut self, namespace: &str, name: &str) -> bool {
        for (wanted, own) in [(&mut self.namespace, namespace), (&mut self.name, name)] {
            wanted.iter_mut().for_each(|it| it.is_seen |= glob::matches(&it.glob, own));
        }
        self.namespace.as_ref().is_none_or(|wanted| glob::matches(&wanted.glob, namespace))
    }

    /// What the log leaves out cannot be held against an object.
    pub(super) fn admits(&self, id: &ObjectId) -> bool {
        let name = Some(id.name()).filter(|name| !name.is_empty());
        [(&self.namespace, id.namespace()), (&self.name, name)].iter().all(|(wanted, own)| {
            wanted.as_ref().zip(*own).is_none_or(|(wanted, own)| glob::matches(&wanted.glob, own))
        })
    }

    /// A warning for each wanted name that the log never mentions.
    pub(super) fn unmatched(&self) -> Vec<String> {
        let wanted = [("namespace", &self.namespace), ("name", &self.name)].into_iter();
        let unseen =
            wanted.filter_map(|(what, it)| Some((what, it.as_ref().filter(|it| !it.is_seen)?)));
        unseen.map(|(what, it)| format!("the log never mentions the {what} {}", it.glob)).collect()
    }
}
