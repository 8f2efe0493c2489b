//! The flags that shape a comparison, and where rules are found.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use permadiff::{Comparer, Rules};

use crate::input::{self, Object};

const RULES_VARIABLE: &str = "PERMADIFF_RULES";
const RULES_FILE: &str = ".permadiff.yaml";

/// What permadiff should know when it compares.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct CompareArgs {
    /// The owner's name in managedFields [default: the evident owner; permadiff for writes]
    #[arg(long, value_name = "NAME", help_heading = "Comparison")]
    pub field_manager: Option<String>,

    /// A rule file [default: those in $PERMADIFF_RULES, else the nearest .permadiff.yaml]
    #[arg(long, value_name = "FILE", help_heading = "Comparison")]
    pub rules: Vec<PathBuf>,

    /// A file or folder with the CRDs of custom resources
    #[arg(long, value_name = "PATH", help_heading = "Comparison")]
    pub crd: Vec<PathBuf>,

    /// A platform's built-in rules: gke-autopilot, aks, openshift or rancher [default: detected]
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "Comparison")]
    pub profile: Vec<String>,

    /// Show passwords, tokens and keys outside Secrets. A Secret's own values are never shown
    #[arg(long, help_heading = "Comparison")]
    pub show_credentials: bool,
}

impl CompareArgs {
    /// A comparer with all of the flags applied.
    pub fn comparer(&self) -> Result<Comparer> {
        self.configure(Comparer::new())
    }

    /// Applies all of the flags on top of what `comparer` knows.
    pub fn configure(&self, comparer: Comparer) -> Result<Comparer> {
        Ok(self.configure_without_rules(comparer)?.rules(self.load_rules()?))
    }

    /// A comparer with the field manager, CRDs and profiles only.
    pub fn comparer_without_rules(&self) -> Result<Comparer> {
        self.configure_without_rules(Comparer::new())
    }

    pub fn configure_without_rules(&self, mut comparer: Comparer) -> Result<Comparer> {
        comparer = comparer.show_credentials(self.show_credentials);
        if let Some(manager) = &self.field_manager {
            comparer = comparer.field_manager(manager);
        }
        for profile in &self.profile {
            comparer = comparer.profile(profile).context("--profile")?;
        }
        let definitions = input::read(&self.crd)?;
        if !self.crd.is_empty() && !definitions.iter().any(|object| object.id.is_crd()) {
            bail!("{}: found no CustomResourceDefinition", input::display_names(&self.crd));
        }
        with_crds(comparer, &definitions)
    }

    /// The files of `--rules`, else of `PERMADIFF_RULES`, else the nearest `.permadiff.yaml`.
    pub fn rule_files(&self) -> Vec<PathBuf> {
        if !self.rules.is_empty() {
            return self.rules.clone();
        }
        match env::var_os(RULES_VARIABLE) {
            Some(list) => {
                env::split_paths(&list).filter(|file| !file.as_os_str().is_empty()).collect()
            }
            None => nearest_rule_file().into_iter().collect(),
        }
    }

    /// The rules in [`Self::rule_files`].
    pub fn load_rules(&self) -> Result<Rules> {
        let mut rules = Rules::default();
        for file in self.rule_files() {
            let from_variable = self.rules.is_empty() && env::var_os(RULES_VARIABLE).is_some();
            rules.extend(read_rules(&file).map_err(|error| {
                if from_variable { error.context(RULES_VARIABLE) } else { error }
            })?);
        }
        Ok(rules)
    }
}

/// Reads one rule file.
pub fn read_rules(file: &Path) -> Result<Rules> {
    let (text, name) = (input::read_text(file)?, input::display_name(file));
    Rules::parse(&text, &name).map_err(|error| {
        match error.line().and_then(|line| input::common_mistake(&text, line)) {
            Some((line, cause)) => anyhow!("{name}:{line}: {cause}"),
            None => anyhow!("{error}"),
        }
    })
}

/// Teaches the comparer the CRDs among `objects`.
fn with_crds(comparer: Comparer, objects: &[Object]) -> Result<Comparer> {
    let mut definitions = objects.iter().filter(|object| object.id.is_crd());
    definitions.try_fold(comparer, |comparer, object| {
        comparer.crd(&object.value()?).with_context(|| object.to_string())
    })
}

/// Looks upwards only within a Git checkout: a stranger's file in `/tmp` must not hide changes.
fn nearest_rule_file() -> Option<PathBuf> {
    let here = env::current_dir().ok()?;
    let levels = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    (0..=levels)
        .map(|level| std::iter::repeat_n("..", level).chain([RULES_FILE]).collect::<PathBuf>())
        .find(|file| file.is_file())
}
