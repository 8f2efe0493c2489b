//! The desired and live objects that rules are learned from and tried on.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use futures::{StreamExt, TryStreamExt, stream};
use permadiff::{Comparer, Report, Rule, Rules};
use permadiff_kube::Syncer;
use serde_json::Value;

use crate::cluster::{self, CONCURRENCY, ClusterArgs, Target};
use crate::compare::CompareArgs;
use crate::input::{self, Id, Index, Object};
use crate::{diff, print};

const RECORD_PREFIX: &str = "permadiff/record.";

/// The flags that name objects. Unlike those of `diff`, they are all optional.
#[derive(clap::Args)]
pub struct ObjectArgs {
    /// The desired objects: a file, a folder, or - for standard input
    #[arg(short = 'f', long = "filename", id = "filename", value_name = "PATH", num_args = 1..)]
    pub desired: Vec<PathBuf>,

    /// The live objects; get them with `kubectl get -o yaml --show-managed-fields`
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "filename")]
    pub live: Vec<PathBuf>,

    /// What was applied last, which shows exactly what has been removed since
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "filename")]
    previous: Vec<PathBuf>,
}

/// One object's sides. `live` and `previous` are null where there is none.
pub struct Pair {
    pub id: Id,
    pub desired: Value,
    pub live: Value,
    previous: Value,
    comparer: Comparer,
}

impl Pair {
    pub fn compare(&self) -> Result<Report> {
        self.compare_under(Rules::default())
    }

    /// Compares with these rules on top of the user's.
    pub fn compare_under(&self, rules: Rules) -> Result<Report> {
        let comparer = self.comparer.clone().rules(rules);
        let report = comparer.compare_with_previous(&self.desired, &self.live, &self.previous);
        report.with_context(|| self.id.to_string())
    }

    pub fn is_secret(&self) -> bool {
        self.id.kind == "Secret"
    }

    pub fn is_selected_by(&self, rule: &Rule) -> bool {
        self.sides().any(|side| rule.matches(side))
    }

    /// The sides that exist, live first.
    pub fn sides(&self) -> impl Iterator<Item = &Value> {
        [&self.live, &self.desired].into_iter().filter(|side| !side.is_null())
    }
}

impl ObjectArgs {
    /// Pairs the desired objects with those of `--live`, or else with the cluster's.
    pub fn read(&self, setup: &Setup<'_>, cluster: &ClusterArgs) -> Result<Vec<Pair>> {
        let pairs = if self.desired.is_empty() || !self.live.is_empty() {
            self.read_files(setup, cluster.namespace.as_deref())?
        } else {
            cluster::block_on(async { self.fetch(&self.connect(setup, cluster).await?).await })?
        };
        for pair in pairs.iter().filter(|pair| pair.live.is_null()) {
            print::warning(format_args!(
                "{} has no live object, so it shows no differences",
                pair.id
            ));
        }
        Ok(pairs)
    }

    /// Pairs the desired objects with those of `--live`, if any.
    pub fn read_files(&self, setup: &Setup<'_>, namespace: Option<&str>) -> Result<Vec<Pair>> {
        if self.desired.is_empty() {
            return Ok(Vec::new());
        }
        let desired = input::index_in(input::read_some(&self.desired)?, namespace)?;
        let live = Index::new(input::read_any(&self.live)?)?;
        let previous = input::index_in(input::read_any(&self.previous)?, namespace)?;
        let comparer = setup.configure(diff::with_bundled_crds(&desired, &live)?)?;
        let pair = |object: &Object| {
            Ok(Pair {
                id: object.id.clone(),
                desired: object.value()?,
                live: counterpart(&live, object)?,
                previous: counterpart(&previous, object)?,
                comparer: comparer.clone(),
            })
        };
        desired.objects().iter().map(pair).collect()
    }

    /// Pairs each desired object with what the server would store for it. Pending edits are on
    /// both sides then, so whatever differs is admission's doing.
    pub fn dry_run(&self, setup: &Setup<'_>, cluster: &ClusterArgs) -> Result<Vec<Pair>> {
        cluster::block_on(async {
            let target = self.connect(setup, cluster).await?;
            let mut syncers = HashMap::new();
            let mut pairs = self.fetch(&target).await?;
            for pair in &mut pairs {
                // Written as anyone else, the owner's removals would not be carried out.
                let owner = pair.compare()?.owner().unwrap_or("permadiff").to_owned();
                pair.comparer = pair.comparer.clone().field_manager(&owner);
                let syncer = syncers.entry(owner).or_insert_with_key(|owner| {
                    Syncer::with_comparer(
                        target.client.clone(),
                        setup.base.clone().field_manager(owner),
                    )
                });
                let synced = syncer.sync(&pair.desired).dry_run(true).await;
                let synced = synced
                    .map_err(|error| anyhow!("{error}"))
                    .with_context(|| pair.id.to_string())?;
                pair.live = without_records(synced.object().cloned().unwrap_or_default());
            }
            Ok(pairs)
        })
    }

    async fn connect(&self, setup: &Setup<'_>, cluster: &ClusterArgs) -> Result<Target> {
        Target::connect(cluster, setup.base.clone(), input::read_some(&self.desired)?).await
    }

    async fn fetch(&self, target: &Target) -> Result<Vec<Pair>> {
        let namespace = Some(target.client.default_namespace());
        let previous = input::index_in(input::read_any(&self.previous)?, namespace)?;
        let fetch = async |object: &Object| {
            let found = target.syncer.fetch(&object.value()?).await;
            let found =
                found.map_err(|error| anyhow!("{error}")).with_context(|| object.to_string())?;
            let namespace = found.desired()["metadata"]["namespace"].as_str().map(str::to_owned);
            Ok(Pair {
                id: Id { namespace, ..object.id.clone() },
                desired: found.desired().clone(),
                live: found.live().clone(),
                previous: counterpart(&previous, object)?,
                comparer: found.comparer().clone(),
            })
        };
        stream::iter(target.desired.objects()).map(fetch).buffered(CONCURRENCY).try_collect().await
    }
}

/// The user's rules and comparison flags. The rules are read once, as they may come from a pipe.
pub struct Setup<'a> {
    pub rules: Rules,
    base: Comparer,
    args: &'a CompareArgs,
}

impl<'a> Setup<'a> {
    pub fn new(args: &'a CompareArgs) -> Result<Self> {
        let rules = args.load_rules()?;
        Ok(Self { base: args.comparer_without_rules()?.rules(rules.clone()), rules, args })
    }

    fn configure(&self, comparer: Comparer) -> Result<Comparer> {
        Ok(self.args.configure_without_rules(comparer)?.rules(self.rules.clone()))
    }
}

/// The field managers of a live object.
pub fn managers(object: &Value) -> impl Iterator<Item = &str> {
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.filter_map(|entry| entry["manager"].as_str())
}

fn counterpart(side: &Index, object: &Object) -> Result<Value> {
    side.find(object)?.map_or(Ok(Value::Null), Object::value)
}

/// A record would explain admission's changes away, and rules are wanted for where there is none.
fn without_records(mut object: Value) -> Value {
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| !key.starts_with(RECORD_PREFIX));
    }
    object
}
