//! The flags of `diff` and `apply` for what is desired, now and before.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{Index, Object};
use crate::print;

/// The flag that names the desired objects.
#[derive(clap::Args)]
pub struct DesiredArgs {
    /// The desired objects: a file, a folder, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    paths: Vec<PathBuf>,

    /// Folders are always read at every depth; this is for fingers used to kubectl
    #[arg(short = 'R', long, hide = true)]
    recursive: bool,
}

impl DesiredArgs {
    /// Reads the objects. Like kubectl, it refuses one whose namespace contradicts `-n`.
    pub fn read(&self, namespace: Option<&str>) -> Result<Vec<Object>> {
        let objects = super::read_some(&self.paths)?;
        if let Some(chosen) = namespace
            && let Some(object) = objects
                .iter()
                .find(|object| object.id.namespace.as_deref().is_some_and(|own| own != chosen))
        {
            bail!(
                "{object} is not in the namespace {chosen} that -n names; leave -n out, or change the manifest"
            );
        }
        Ok(objects)
    }
}

/// The flag that names the objects as they were desired before.
#[derive(clap::Args)]
pub struct PreviousArgs {
    /// What was applied last, which shows exactly what has been removed since
    #[arg(long, value_name = "PATH", num_args = 1..)]
    previous: Vec<PathBuf>,
}

impl PreviousArgs {
    /// Reads the objects, and points out those that are no longer desired.
    pub fn read(&self, desired: &Index, namespace: Option<&str>) -> Result<Index> {
        let previous = index_in(super::read_any(&self.previous)?, namespace)?;
        for gone in
            previous.objects().iter().filter(|object| matches!(desired.find(object), Ok(None)))
        {
            print::warning(format_args!(
                "{gone} is no longer desired; Helm would delete it, permadiff does not"
            ));
        }
        Ok(previous)
    }
}

/// Indexes objects, after putting those without a namespace into `namespace`.
pub fn index_in(mut objects: Vec<Object>, namespace: Option<&str>) -> Result<Index> {
    for object in &mut objects {
        if object.id.namespace.is_none() && !object.id.is_cluster_scoped() {
            object.id.namespace = namespace.map(str::to_owned);
        }
    }
    Index::new(objects)
}
