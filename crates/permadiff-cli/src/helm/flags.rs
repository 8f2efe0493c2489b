//! Tells permadiff's flags from those of `helm upgrade`, which may come in any order.

use std::ffi::{OsStr, OsString};

use anyhow::{Result, bail};
use clap::{Arg, Args};

use super::HelmArgs;

/// The flags of Helm 3 and 4 that take the next word as their value.
const WITH_VALUE: &str = "-f -l --burst-limit --ca-file --cert-file --color --colour \
    --content-cache --description --history-max --key-file --keyring --labels --password \
    --post-renderer --post-renderer-args --qps --registry-config --repo --repository-cache \
    --repository-config --server-side --set --set-file --set-json --set-literal --set-string \
    --timeout --username --values --version";

/// These would make the upgrade real, hide objects from the preview, or print Secrets.
const NEVER_PASSED: [&str; 3] = ["--dry-run", "--hide-secret", "--debug"];

/// Rewrites the command line of `permadiff helm`, so that Helm's words follow a `--`.
pub fn own_flags_first(words: Vec<OsString>) -> Vec<OsString> {
    if words.get(1).is_none_or(|command| command != "helm") {
        return words;
    }
    let mut command = HelmArgs::augment_args(clap::Command::new("helm"));
    command.build();
    let mut rest = words.into_iter();
    let mut own: Vec<OsString> = rest.by_ref().take(2).collect();
    let mut for_helm = Vec::new();
    while let Some(word) = rest.next() {
        let (side, has_value) = match command.get_arguments().find(|arg| is_flag(&word, arg)) {
            Some(arg) => (&mut own, awaits_value(&word, arg)),
            None if word == "--" => continue,
            None => (&mut for_helm, takes_value(&word)),
        };
        side.push(word);
        if has_value {
            side.extend(rest.next());
        }
    }
    own.push("--".into());
    own.extend(for_helm);
    own
}

fn is_flag(word: &OsStr, arg: &Arg) -> bool {
    let text = word.to_string_lossy();
    match text.strip_prefix("--") {
        Some(long) => long.split('=').next() == arg.get_long(),
        None => arg.get_short().is_some_and(|short| text.starts_with(&format!("-{short}"))),
    }
}

fn awaits_value(word: &OsStr, arg: &Arg) -> bool {
    let text = word.to_string_lossy();
    let is_bare = if text.starts_with("--") { !text.contains('=') } else { text.len() == 2 };
    is_bare && arg.get_action().takes_values() && !arg.is_require_equals_set()
}

fn takes_value(word: &OsStr) -> bool {
    WITH_VALUE.split(' ').any(|flag| word == flag)
}

/// The words for `helm upgrade`, and what they mean for the preview.
#[derive(Default)]
pub(super) struct UpgradeFlags {
    pub words: Vec<OsString>,
    pub release: String,
    pub force_replace: bool,
    pub force_conflicts: bool,
    pub creates_namespace: bool,
    pub no_hooks: bool,
    pub rolls_back: bool,
}

impl UpgradeFlags {
    pub fn parse(words: &[OsString]) -> Result<Self> {
        let mut flags = Self::default();
        let mut places = Vec::new();
        let mut rest = words.iter();
        while let Some(word) = rest.next() {
            let text = word.to_string_lossy();
            let (name, value) = text.split_once('=').unwrap_or((&text, "true"));
            let is_on = !matches!(&*value.to_lowercase(), "false" | "f" | "0");
            match name {
                _ if NEVER_PASSED.contains(&name) => continue,
                "--force" | "--force-replace" => flags.force_replace = is_on,
                "--force-conflicts" => flags.force_conflicts = is_on,
                "--create-namespace" => flags.creates_namespace = is_on,
                "--no-hooks" => flags.no_hooks = is_on,
                "--atomic" | "--rollback-on-failure" => flags.rolls_back = is_on,
                "--recreate-pods" if is_on => {
                    bail!(
                        "--recreate-pods deletes every pod of the release; leave it out to see the rest"
                    )
                }
                _ if !name.starts_with('-') => places.push(flags.words.len()),
                _ => {}
            }
            if takes_value(word) {
                // Joined to its flag, a value can never be taken for a flag itself.
                let Some(value) = rest.next() else { bail!("{text} needs a value") };
                flags.words.push([word.as_os_str(), value].join(OsStr::new("=")));
            } else {
                flags.words.push(word.clone());
            }
        }
        // People who know helm-diff type `helm permadiff upgrade RELEASE CHART`.
        let verb =
            places.first().copied().filter(|&at| places.len() > 2 && flags.words[at] == "upgrade");
        let [release, _chart, ..] = places[usize::from(verb.is_some())..] else {
            bail!("name the release and the chart, as in `permadiff helm pg ./chart`");
        };
        flags.release = flags.words[release].to_string_lossy().into_owned();
        if let Some(at) = verb {
            flags.words.remove(at);
        }
        Ok(flags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn own_flags_are_found_anywhere_but_in_a_value() {
        let typed = "permadiff helm -f a.yaml pg -ndb chart --post-renderer-args -v -o json --wait";
        let sorted =
            "permadiff helm -ndb -o json -- -f a.yaml pg chart --post-renderer-args -v --wait";
        assert_eq!(own_flags_first(words(typed)), words(sorted));
    }

    #[test]
    fn no_word_can_turn_the_dry_run_off() {
        let typed = "upgrade --description --dry-run=none pg chart --dry-run=false --force=false";
        let flags = UpgradeFlags::parse(&words(typed)).unwrap();
        assert_eq!(flags.words, words("--description=--dry-run=none pg chart --force=false"));
        assert_eq!((&*flags.release, flags.force_replace), ("pg", false));
    }
}
