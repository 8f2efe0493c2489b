//! Helm's flags for choosing a cluster. Helm and permadiff must both go by them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use kube::Config;
use tokio::process::Command;

use crate::cluster::ClusterArgs;

// Helm hands these flags to a plugin as variables, empty ones too.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct Connection {
    /// The release's namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", env = "HELM_NAMESPACE", overrides_with = "namespace")]
    namespace: Option<String>,

    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME", env = "HELM_KUBECONTEXT")]
    kube_context: Option<String>,

    /// The kubeconfig file. Helm's other --kube-* flags work too
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    #[arg(long, hide = true, env = "HELM_KUBEAPISERVER")]
    kube_apiserver: Option<String>,

    #[arg(long, hide = true, env = "HELM_KUBETOKEN")]
    kube_token: Option<String>,

    #[arg(long, hide = true, env = "HELM_KUBEASUSER")]
    kube_as_user: Option<String>,

    #[arg(long, hide = true, env = "HELM_KUBEASGROUPS", value_delimiter = ',')]
    kube_as_group: Vec<String>,

    #[arg(long, hide = true, env = "HELM_KUBECAFILE")]
    kube_ca_file: Option<String>,

    #[arg(long, hide = true, env = "HELM_KUBETLS_SERVER_NAME")]
    kube_tls_server_name: Option<String>,

    #[arg(long, hide = true, env = "HELM_KUBEINSECURE_SKIP_TLS_VERIFY")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    kube_insecure_skip_tls_verify: Option<String>,
}

impl Connection {
    /// The settings for permadiff's own requests.
    pub fn config(&self) -> Result<Config> {
        let cluster = ClusterArgs {
            namespace: self.namespace.clone(),
            context: self.kube_context.clone(),
            kubeconfig: self.kubeconfig.clone(),
            as_user: self.kube_as_user.clone(),
            as_groups: self.kube_as_group.iter().filter(|it| !it.is_empty()).cloned().collect(),
            request_timeout: None,
        };
        let mut config = match given(&self.kube_apiserver) {
            None => cluster.config()?,
            Some(server) => {
                let url: http::Uri = server.parse().context("--kube-apiserver is not a URL")?;
                // With the server named, Helm needs no kubeconfig.
                let mut config = cluster.config().unwrap_or_else(|_| Config::new(url.clone()));
                config.cluster_url = url;
                if let Some(user) = given(&self.kube_as_user) {
                    config.auth_info.impersonate = Some(user.to_owned());
                    config.auth_info.impersonate_groups = Some(cluster.as_groups);
                }
                config
            }
        };
        if let Some(token) = given(&self.kube_token) {
            (config.auth_info.token, config.auth_info.token_file) = (Some(token.into()), None);
        }
        if let Some(file) = given(&self.kube_ca_file) {
            (config.root_cert, config.root_cert_file) = (None, Some(file.into()));
        }
        if let Some(name) = given(&self.kube_tls_server_name) {
            config.tls_server_name = Some(name.to_owned());
        }
        config.accept_invalid_certs |= given(&self.kube_insecure_skip_tls_verify)
            .is_some_and(|it| matches!(&*it.to_lowercase(), "true" | "t" | "1"));
        Ok(config)
    }

    /// Hands the flags to Helm as variables, which keeps a token out of the list of processes.
    pub fn pass_to(&self, helm: &mut Command) {
        let groups = Some(self.kube_as_group.join(","));
        for (variable, value) in [
            ("HELM_NAMESPACE", &self.namespace),
            ("HELM_KUBECONTEXT", &self.kube_context),
            ("HELM_KUBEAPISERVER", &self.kube_apiserver),
            ("HELM_KUBETOKEN", &self.kube_token),
            ("HELM_KUBEASUSER", &self.kube_as_user),
            ("HELM_KUBEASGROUPS", &groups),
            ("HELM_KUBECAFILE", &self.kube_ca_file),
            ("HELM_KUBETLS_SERVER_NAME", &self.kube_tls_server_name),
            ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", &self.kube_insecure_skip_tls_verify),
        ] {
            match given(value) {
                Some(value) => helm.env(variable, value),
                None => helm.env_remove(variable),
            };
        }
        if let Some(file) = &self.kubeconfig {
            helm.env("KUBECONFIG", file);
        }
    }
}

fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|value| !value.is_empty())
}
