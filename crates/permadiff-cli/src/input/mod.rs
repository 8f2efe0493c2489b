//! Reads Kubernetes objects from files, folders and standard input.

mod desired;
mod manifest;
mod mistakes;
mod object;
mod pair;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
pub use desired::{DesiredArgs, PreviousArgs, index_in};
use manifest::{Collector, Source};
pub use mistakes::{common_mistake, syntax_error};
pub use object::{Id, Object};
pub use pair::Index;
pub use text::{display_name, read_text};
use walkdir::{DirEntry, WalkDir};

/// Reads every object at `paths`, in order. `-` is standard input.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Object>> {
    collect(paths, Collector::default())
}

/// Reads every object in a text that came from another program. Messages call it `name`.
pub fn parse(name: &str, text: &str) -> Result<Vec<Object>> {
    let mut collector = Collector::default();
    collector.read(name, text, Source::NamedFile)?;
    Ok(collector.objects)
}

fn collect(paths: &[PathBuf], mut collector: Collector) -> Result<Vec<Object>> {
    for path in paths {
        let (files, source) = if path.is_dir() {
            (manifests_in(path)?, Source::Folder)
        } else {
            (vec![path.clone()], Source::NamedFile)
        };
        for file in files {
            collector.read(&display_name(&file), &read_text(&file)?, source)?;
        }
    }
    Ok(collector.objects)
}

/// Like [`read`], for the desired side. Finding nothing is an error, and so is a number or
/// boolean where a built-in kind has text.
pub fn read_some(paths: &[PathBuf]) -> Result<Vec<Object>> {
    let objects = collect(paths, Collector::checking_types())?;
    if objects.is_empty() {
        bail!("{}: found no Kubernetes objects", display_names(paths));
    }
    Ok(objects)
}

/// Like [`read`], with a warning if there is nothing: the command that made the file may have failed.
pub fn read_any(paths: &[PathBuf]) -> Result<Vec<Object>> {
    let objects = read(paths)?;
    if objects.is_empty() && !paths.is_empty() {
        crate::print::warning(format_args!(
            "{}: found no Kubernetes objects",
            display_names(paths)
        ));
    }
    Ok(objects)
}

/// How messages name the files of one flag.
pub fn display_names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| display_name(path)).collect::<Vec<_>>().join(", ")
}

/// The YAML and JSON files at any depth of a folder, by name, without hidden ones.
fn manifests_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_visible = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_visible)
    {
        let entry = entry?;
        if entry.file_name() == "Chart.yaml" {
            bail!(
                "{}: this is a Helm chart; pipe `helm template` into `-f -`",
                entry.path().display()
            );
        }
        let extension = entry.path().extension().unwrap_or_default();
        if entry.file_type().is_file()
            && ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
