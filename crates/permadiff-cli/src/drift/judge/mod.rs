//! Decides for each object whether it was made, edited or deleted by hand.

mod differences;

use permadiff::ownership::{self, Holdings};
use permadiff::{MatchingRules, Path, Rules};
use permadiff_loops::why::Writer;
use serde_json::Value;

use self::differences::Sorter;
use super::audit::{self, Audit, Write};
use super::intent::Intent;
use super::read::{Live, id_of};
use super::releases::Rendered;
use super::report::{Author, Checked, HandMade, Owner, Report, Source};
use super::writers;

pub struct Judge<'a> {
    pub rules: &'a Rules,
    pub audit: &'a Audit,
}

impl Judge<'_> {
    pub fn object(&self, object: &Live, report: &mut Report) {
        let (live, id) = (&object.value, id_of(&object.value));
        let rules = self.rules.matching(live, live);
        let Some(holdings) = Holdings::new(&object.comparer, live) else { return };
        if is_wholly_ignored(&rules) {
            return;
        }
        let entries = ownership::entries(live);
        let mut intent =
            Intent::find(object, &entries, &holdings, &|name| writers::is_person(name, &rules));
        // A script has any name, but the audit log shows the person who ran it.
        let writes = self.audit.writes(live);
        intent.people.extend(intent.programs.extract_if(.., |entry| {
            !Writer::named(entry.manager()).is_deliberate()
                && writes
                    .iter()
                    .any(|it| it.writer.name == entry.manager() && it.writer.is_interactive())
        }));

        if let Some(author) = self.maker(live, &intent, entries.is_empty()) {
            // Helm and most scripts expect their namespace to be there.
            report.hand_made.extend((!id.is_namespace()).then_some(HandMade { id, author }));
            return;
        }
        if entries.is_empty() && has_content(live) {
            report.add_gap(&id, "without managedFields, nothing shows who wrote what");
        }
        if intent.manifest.is_none() && entries.iter().all(writers::is_control_plane) {
            return;
        }
        match Sorter::new(object, &intent, &holdings, &rules).sort(self.audit) {
            Ok(checked) => report.objects.push(checked),
            Err(error) => report.add_gap(id, error),
        }
    }

    /// An object that a release has and the cluster lacks.
    pub fn missing(&self, rendered: &Rendered, report: &mut Report) {
        let (release, manifest) = &rendered.manifests[0];
        let deletes_itself =
            manifest["kind"] == "Job" && manifest["spec"]["ttlSecondsAfterFinished"].is_number();
        if !rendered.is_certain
            || deletes_itself
            || is_wholly_ignored(&self.rules.matching(manifest, &Value::Null))
        {
            return;
        }
        report.objects.push(Checked {
            id: id_of(manifest),
            owner: Owner { manager: None, intent: Source::Helm, release: Some(release.clone()) },
            deleted: Some(self.audit.deleter(manifest).map(Write::author).unwrap_or_default()),
            edits: Vec::new(),
            accepted: Vec::new(),
            removals_checked: true,
        });
    }

    /// Who made the object by hand. One that has only a name gets no managedFields.
    fn maker(&self, live: &Value, intent: &Intent<'_>, is_bare: bool) -> Option<Author> {
        let logged = self.audit.creator(live);
        let Some(entry) = intent.creation_by_hand(live) else {
            let by_hand = logged.filter(|write| write.writer.name == "kubectl-create");
            return by_hand.filter(|_| is_bare && intent.manifest.is_none()).map(Write::author);
        };
        let manager = Some(entry.manager().to_owned());
        let unlogged = || Author { manager, time: audit::created(live), ..Author::default() };
        Some(logged.map_or_else(unlogged, Write::author))
    }
}

/// Whether a rule says `ignore: ["**"]`.
fn is_wholly_ignored(rules: &MatchingRules<'_>) -> bool {
    rules.covering(&Path::default()).iter().any(|path| path.verb == "ignore")
}

fn has_content(object: &Value) -> bool {
    let mut keys = object.as_object().into_iter().flat_map(|fields| fields.keys());
    keys.any(|key| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status"))
}
