//! Reads the desired and live objects that rules are learned from and tried on.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use futures::{StreamExt, TryStreamExt, stream};
use permadiff::annotations::RECORD_PREFIX;
use permadiff::{Comparer, Rules};
use permadiff_kube::Syncer;
use permadiff_rules::Pair;
use serde_json::Value;

use crate::cluster::{self, CONCURRENCY, ClusterArgs, Target};
use crate::compare::CompareArgs;
use crate::input::{self, Id, Index, Object};
use crate::{diff, print};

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

/// The flags of the commands that take live objects from files or from the cluster.
#[derive(clap::Args)]
pub struct PairArgs {
    #[command(flatten)]
    pub objects: ObjectArgs,

    #[command(flatten)]
    pub compare: CompareArgs,

    #[command(flatten)]
    pub cluster: ClusterArgs,
}

/// One object's sides, before they are compared. `live` and `previous` are null where there is none.
struct Sides {
    id: Id,
    comparer: Comparer,
    desired: Value,
    live: Value,
    previous: Value,
}

impl Sides {
    fn compare(self) -> Result<Pair> {
        Pair::new(self.comparer, self.desired, self.live, self.previous).context(self.id)
    }
}

impl ObjectArgs {
    /// Pairs the desired objects with those of `--live`, or else with the cluster's.
    pub fn read(&self, setup: &Setup<'_>, cluster: &ClusterArgs) -> Result<Vec<Pair>> {
        let pairs = if self.desired.is_empty() || !self.live.is_empty() {
            self.read_files(setup, cluster.namespace.as_deref())?
        } else {
            let fetch = async { self.fetch(&self.connect(setup, cluster).await?).await };
            cluster::block_on(fetch)?.into_iter().map(Sides::compare).collect::<Result<_>>()?
        };
        for pair in pairs.iter().filter(|pair| !pair.has_live()) {
            print::warning(format_args!("{pair} has no live object, so it shows no differences"));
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
            let sides = Sides {
                id: object.id.clone(),
                desired: object.value()?,
                live: counterpart(&live, object)?,
                previous: counterpart(&previous, object)?,
                comparer: comparer.clone(),
            };
            sides.compare()
        };
        desired.objects().iter().map(pair).collect()
    }

    /// Pairs each desired object with what the server would store for it. Pending edits are on
    /// both sides then, so whatever differs is admission's doing.
    pub fn dry_run(&self, setup: &Setup<'_>, cluster: &ClusterArgs) -> Result<Vec<Pair>> {
        cluster::block_on(async {
            let target = self.connect(setup, cluster).await?;
            let mut syncers = HashMap::new();
            let mut pairs = Vec::new();
            for mut sides in self.fetch(&target).await? {
                let report = sides.comparer.compare_values(&sides.desired, &sides.live);
                let report = report.with_context(|| sides.id.to_string())?;
                // Written as anyone else, the owner's removals would not be carried out.
                let owner = report.owner().unwrap_or("permadiff").to_owned();
                sides.comparer = sides.comparer.field_manager(&owner);
                let syncer = syncers.entry(owner).or_insert_with_key(|owner| {
                    Syncer::with_comparer(
                        target.client.clone(),
                        setup.base.clone().field_manager(owner),
                    )
                });
                let synced = syncer.sync(&sides.desired).dry_run(true).await;
                let synced = synced
                    .map_err(|error| anyhow!("{error}"))
                    .with_context(|| sides.id.to_string())?;
                sides.live = without_records(synced.object().cloned().unwrap_or_default());
                pairs.push(sides.compare()?);
            }
            Ok(pairs)
        })
    }

    async fn connect(&self, setup: &Setup<'_>, cluster: &ClusterArgs) -> Result<Target> {
        Target::connect(cluster, setup.base.clone(), input::read_some(&self.desired)?).await
    }

    async fn fetch(&self, target: &Target) -> Result<Vec<Sides>> {
        let namespace = Some(target.client.default_namespace());
        let previous = input::index_in(input::read_any(&self.previous)?, namespace)?;
        let fetch = async |object: &Object| {
            let found = target.syncer.fetch(&object.value()?).await;
            let found =
                found.map_err(|error| anyhow!("{error}")).with_context(|| object.to_string())?;
            let namespace = found.desired()["metadata"]["namespace"].as_str().map(str::to_owned);
            Ok(Sides {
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

fn counterpart(side: &Index, object: &Object) -> Result<Value> {
    side.find(object)?.map_or(Ok(Value::Null), Object::value)
}

/// A record would explain admission's changes, but the rules must also work for objects without one.
fn without_records(mut object: Value) -> Value {
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| !key.starts_with(RECORD_PREFIX));
    }
    object
}
