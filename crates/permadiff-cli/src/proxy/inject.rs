//! `permadiff proxy inject`: prints manifests with the proxy in the operator's pod, or without it.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use permadiff::object;
use serde_json::Value;

use super::Behaviour;
use super::pod::{self, Sidecar};
use crate::compare::read_rules;
use crate::input::{self, Object};

/// Print an operator's manifests with the proxy as a sidecar
///
/// Other objects are printed unchanged, so this also works as a Helm post-renderer. The sidecar
/// needs Kubernetes 1.29 or later.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  permadiff proxy inject -f operator.yaml --image IMAGE | kubectl apply -f -
  # An operator that is running already, and the undo
  kubectl get deployment my-operator -o yaml | permadiff proxy inject --image IMAGE | kubectl replace -f -
  kubectl get deployment my-operator -o yaml | permadiff proxy inject --undo | kubectl replace -f -")]
pub struct InjectArgs {
    /// A file or folder with the operator's Deployment; - is standard input
    #[arg(short, long = "filename", value_name = "PATH", default_value = "-")]
    files: Vec<PathBuf>,

    /// An image of permadiff, as deploy/Dockerfile builds it
    #[arg(long, required_unless_present = "undo", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,

    /// Take the sidecar out again
    #[arg(long)]
    undo: bool,

    /// The operator's Deployment, if the manifests hold several
    #[arg(long, value_name = "NAME")]
    name: Option<String>,

    /// A container to put behind the proxy [default: all]
    #[arg(long, value_name = "NAME")]
    container: Vec<String>,

    /// The port in the pod at which the proxy listens
    #[arg(long, default_value_t = pod::ADDRESS.port(), value_parser = clap::value_parser!(u16).range(1024..))]
    port: u16,

    /// A rule file for the proxy, which is copied into the pod template
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,

    #[command(flatten)]
    behaviour: Behaviour,
}

pub fn run(args: &InjectArgs) -> Result<ExitCode> {
    let objects = input::read(&args.files)?;
    let mut values = objects.iter().map(Object::value).collect::<Result<Vec<_>>>()?;
    let index = args.choose(&objects, &values)?;
    let template = values[index].pointer_mut("/spec/template");
    let template = template.filter(|template| template["spec"]["containers"][0].is_object());
    let edit = |template: Option<&mut Value>| {
        let template = template.context("found no containers in spec.template.spec")?;
        match args.sidecar()? {
            Some(sidecar) => sidecar.add_to(template)?,
            None => pod::remove_from(template),
        }
        anyhow::Ok(())
    };
    edit(template).with_context(|| objects[index].to_string())?;

    let mut output = std::io::stdout().lock();
    for value in &values {
        write!(output, "---\n{}", serde_saphyr::to_string(value)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

impl InjectArgs {
    /// `None` for the undo.
    fn sidecar(&self) -> Result<Option<Sidecar<'_>>> {
        let Some(image) = self.image.as_deref().filter(|_| !self.undo) else { return Ok(None) };
        // A fault in the rules must show here, and not as a sidecar that keeps the operator down.
        let read = |file: &PathBuf| read_rules(file).and_then(|_| input::read_text(file));
        let rules = self.rules.as_ref().map(read).transpose()?;
        let (flags, containers) = (self.behaviour.to_flags(), &self.container[..]);
        Ok(Some(Sidecar { image, port: self.port, flags, rules, containers }))
    }

    /// The position of the operator's workload.
    fn choose(&self, objects: &[Object], values: &[Value]) -> Result<usize> {
        let is_workload = |index: &usize| {
            object::is_workload(&objects[*index].id.api_version, &objects[*index].id.kind)
        };
        let workloads: Vec<usize> = (0..objects.len()).filter(is_workload).collect();
        let is_meant = |index: &&usize| {
            self.name.as_ref().is_none_or(|name| *name == objects[**index].id.name)
                && (!self.undo || pod::has_sidecar(&values[**index]["spec"]["template"]))
        };
        let names: Vec<_> = workloads.iter().map(|&index| &*objects[index].id.name).collect();
        let (files, names) = (input::display_names(&self.files), names.join(", "));
        match workloads.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [index] => Ok(*index),
            _ if workloads.is_empty() => {
                bail!("{files}: found no Deployment, StatefulSet or DaemonSet")
            }
            [] if self.undo => {
                bail!("{files}: found no proxy to take out; the workloads are: {names}")
            }
            _ => bail!("{files}: choose one workload with --name; there are: {names}"),
        }
    }
}
