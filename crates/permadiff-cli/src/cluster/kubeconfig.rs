//! Reads and merges kubeconfig files by client-go's rules.
//!
//! kube's own loader is stricter than kubectl. It takes an empty field for a value, and it fails
//! on a fault in an entry that the chosen context does not use.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{route, tls};
use crate::input::read_text;

/// The fields that name a file, relative to the kubeconfig that they stand in.
const FILE_FIELDS: &[&str] =
    &["/certificate-authority", "/client-certificate", "/client-key", "/tokenFile", EXEC_COMMAND];
const EXEC_COMMAND: &str = "/exec/command";

/// The cluster's extension that is handed to an exec plugin.
const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

/// The settings of `context`, or of the current one. Without a kubeconfig, they are the pod's.
pub(super) fn load(file: Option<&Path>, context: Option<&str>) -> Result<Config> {
    let files = file.map_or_else(default_files, |file| vec![file.to_owned()]);
    let kubeconfig = Kubeconfig::read(&files)?;
    if context.is_none() && kubeconfig.entries("context").next().is_none() {
        match Config::incluster() {
            Ok(config) => return Ok(config),
            Err(_) if files.is_empty() => bail!(
                "found no kubeconfig, and this is not a pod; set KUBECONFIG or pass --kubeconfig"
            ),
            Err(_) => {}
        }
    }
    let context = kubeconfig.context(context)?;
    let named = |kind| kubeconfig.entry(kind, context.text(kind)?);
    let cluster = named("cluster").with_context(|| match context.text("cluster") {
        Some(name) => format!("{context} names the cluster {name:?}, which no kubeconfig defines"),
        None => format!("{context} names no cluster"),
    })?;
    let user = named("user").map(Entry::parse).transpose()?.unwrap_or_default();
    let mut config = combine(cluster.parse()?, user).with_context(|| cluster.to_string())?;
    if let Some(namespace) = context.text("namespace") {
        namespace.clone_into(&mut config.default_namespace);
    }
    Ok(config)
}

/// Like kubectl, this passes over files in `KUBECONFIG` that do not exist.
fn default_files() -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    };
    files.retain(|file| file.exists());
    files
}

fn combine(cluster: Cluster, mut user: AuthInfo) -> Result<Config> {
    let authority = tls::read_pem(
        "certificate-authority",
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.as_deref(),
    )?;
    let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
    let server = cluster.server.as_deref().context("it has no server")?.trim();
    let scheme = match server.contains("://") {
        true => "",
        false if authority.is_some() || is_insecure => "https://",
        false => "http://",
    };
    let url: Option<http::Uri> = format!("{scheme}{server}").parse().ok();
    let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    let mut config = Config::new(url.context("its server is not an http or https URL")?);

    config.proxy_url = route::proxy_url(cluster.proxy_url.as_deref(), &config.cluster_url)?;
    config.root_cert =
        authority.as_deref().map(tls::authorities).transpose().context("certificate-authority")?;
    config.accept_invalid_certs = is_insecure;
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    config.disable_compression = cluster.disable_compression == Some(true);
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        let mut extensions = cluster.extensions.into_iter().flatten();
        exec.cluster = Some(ExecAuthCluster {
            server: cluster.server,
            insecure_skip_tls_verify: cluster.insecure_skip_tls_verify,
            certificate_authority_data: authority,
            proxy_url: cluster.proxy_url,
            tls_server_name: cluster.tls_server_name,
            config: extensions.find(|named| named.name == EXEC_EXTENSION).map(|it| it.extension),
        });
    }
    config.auth_info = match config.cluster_url.scheme_str() {
        Some("https") => user,
        // Like kubectl, this sends no credentials in the clear.
        _ => AuthInfo {
            impersonate: user.impersonate,
            impersonate_uid: user.impersonate_uid,
            impersonate_groups: user.impersonate_groups,
            impersonate_user_extra: user.impersonate_user_extra,
            ..AuthInfo::default()
        },
    };
    Ok(config)
}

/// Several files as one. The first file to set the current context or to define a name wins.
#[derive(Default)]
struct Kubeconfig {
    current_context: Option<String>,
    entries: Vec<Entry>,
}

/// A cluster, a user or a context.
struct Entry {
    file: PathBuf,
    kind: &'static str,
    name: String,
    fields: Value,
}

impl Kubeconfig {
    fn read(files: &[PathBuf]) -> Result<Self> {
        let mut merged = Self::default();
        for file in files {
            fs::metadata(file).with_context(|| file.display().to_string())?;
            let invalid = format!("{}: not a valid kubeconfig", file.display());
            let documents = permadiff::yaml::parse(&read_text(file)?)
                .map_err(|error| anyhow!("{invalid}: line {}: {error}", error.line()))?;
            for document in &documents {
                if !document.value().is_object() {
                    bail!("{invalid}: it is not a map of fields");
                }
                merged.add(file, without_empty_fields(document.value()));
            }
        }
        Ok(merged)
    }

    fn add(&mut self, file: &Path, document: Value) {
        if self.current_context.is_none() {
            self.current_context = document["current-context"].as_str().map(str::to_owned);
        }
        for kind in ["cluster", "user", "context"] {
            for named in document[format!("{kind}s")].as_array().into_iter().flatten() {
                let name = named["name"].as_str().unwrap_or_default().to_owned();
                let fields = named.get(kind).cloned().unwrap_or(Map::new().into());
                self.entries.push(Entry { file: file.to_owned(), kind, name, fields });
            }
        }
    }

    fn entries(&self, kind: &str) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.kind == kind)
    }

    fn entry(&self, kind: &str, name: &str) -> Option<&Entry> {
        self.entries(kind).find(|entry| entry.name == name)
    }

    fn context(&self, chosen: Option<&str>) -> Result<&Entry> {
        let name = chosen.or(self.current_context.as_deref());
        name.and_then(|name| self.entry("context", name)).with_context(|| {
            let missing =
                name.map_or("current context".to_owned(), |name| format!("context {name:?}"));
            let known: Vec<&str> = self.entries("context").map(|entry| &*entry.name).collect();
            let advice = match known.is_empty() {
                true => "it has none".to_owned(),
                false => format!("pass --context with one of: {}", known.join(", ")),
            };
            format!("the kubeconfig has no {missing}; {advice}")
        })
    }
}

impl Entry {
    fn text(&self, field: &str) -> Option<&str> {
        self.fields[field].as_str()
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let mut fields = self.fields.clone();
        let folder = self.file.parent().unwrap_or(Path::new(""));
        for &pointer in FILE_FIELDS {
            // A command without a folder is looked for in `PATH`.
            if let Some(Value::String(path)) = fields.pointer_mut(pointer)
                && (pointer != EXEC_COMMAND || path.contains(std::path::is_separator))
            {
                *path = folder.join(&path).to_string_lossy().into_owned();
            }
        }
        // serde's message would quote the value, which may be a credential.
        T::deserialize(&fields).map_err(|_| {
            let mut members = fields.as_object().into_iter().flatten();
            let is_malformed = |(key, value): &(&String, &Value)| {
                T::deserialize(serde_json::json!({*key: value})).is_err()
            };
            match members.find(is_malformed) {
                Some((key, _)) => anyhow!("{self}: its field {key} is malformed"),
                None => anyhow!("{self} is not a map of fields"),
            }
        })
    }
}

impl std::fmt::Display for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: the {} {:?}", self.file.display(), self.kind, self.name)
    }
}

/// Go cannot tell an empty field from an absent one. No field of a kubeconfig is a number, so an
/// unquoted name such as `2024` is text. An extension's content is not ours to change.
fn without_empty_fields(value: &Value) -> Value {
    let is_empty = |value: &Value| match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    };
    match value {
        Value::Number(number) => number.to_string().into(),
        Value::Array(items) => items.iter().map(without_empty_fields).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter_map(|(key, field)| match key.as_str() {
                "extension" => Some((key, field.clone())),
                _ => Some((key, without_empty_fields(field))).filter(|(_, kept)| !is_empty(kept)),
            })
            .collect(),
        other => other.clone(),
    }
}
