//! Adds the proxy to a pod template, and takes it out again.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Result, bail};
use serde_json::{Value, json};

pub const ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 16443);
/// Where every client library looks for its token and its CA.
pub const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// Where the operator's token really is.
pub const REAL_ACCOUNT: &str = "/var/run/permadiff/account";

/// The sidecar's name, and the start of its volumes' names.
const NAME: &str = "permadiff-proxy";
const RULES_ANNOTATION: &str = "permadiff/proxy-rules";
const VARIABLES: [&str; 2] = ["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"];
const TLS_DIR: &str = "/var/run/permadiff/tls";
const SHARED_DIR: &str = "/var/run/permadiff/shared";
const RULES_DIR: &str = "/var/run/permadiff/rules";

pub struct Sidecar<'a> {
    pub image: &'a str,
    pub port: u16,
    pub flags: Vec<String>,
    /// The text of a rule file.
    pub rules: Option<String>,
    /// The containers to redirect. None means all.
    pub containers: &'a [String],
}

impl Sidecar<'_> {
    /// Replaces a sidecar that is there already.
    pub fn add_to(&self, template: &mut Value) -> Result<()> {
        remove_from(template);
        let pod = &mut template["spec"];
        if pod["automountServiceAccountToken"] == false {
            bail!(
                "the pod has automountServiceAccountToken: false, and the sidecar would give it a token"
            );
        }
        let names: Vec<Value> = items(pod, "containers").map(|c| c["name"].clone()).collect();
        if let Some(unknown) = self.containers.iter().find(|name| !names.iter().any(|n| n == *name))
        {
            bail!("there is no container {unknown:?}; there are {}", Value::from(names));
        }
        for container in items(pod, "containers") {
            if self.containers.is_empty()
                || self.containers.iter().any(|name| container["name"] == **name)
            {
                self.redirect(container)?;
            }
        }
        let runs_as_root = pod["securityContext"]["runAsUser"] == 0;
        append(pod, "initContainers", [self.container(runs_as_root)])?;
        append(pod, "volumes", self.volumes())?;
        if let Some(rules) = &self.rules {
            let annotation = json!({"metadata": {"annotations": {RULES_ANNOTATION: rules}}});
            json_patch::merge(template, &annotation);
        }
        Ok(())
    }

    fn redirect(&self, container: &mut Value) -> Result<()> {
        let name = container["name"].clone();
        if items(container, "env")
            .any(|variable| VARIABLES.iter().any(|own| variable["name"] == *own))
        {
            bail!(
                "container {name} sets {} or _PORT itself; remove that, or choose with --container",
                VARIABLES[0]
            );
        }
        let is_account = |path: &str| path.trim_end_matches('/') == ACCOUNT;
        if items(container, "volumeMounts")
            .any(|mount| mount["mountPath"].as_str().is_some_and(is_account))
        {
            bail!(
                "container {name} mounts its own volume at {ACCOUNT}; remove that, or choose with --container"
            );
        }
        let values = [ADDRESS.ip().to_string(), self.port.to_string()];
        let variables =
            VARIABLES.iter().zip(values).map(|(name, value)| json!({"name": name, "value": value}));
        append(container, "env", variables)?;
        append(
            container,
            "volumeMounts",
            [mount("shared", ACCOUNT, true), mount("token", REAL_ACCOUNT, true)],
        )
    }

    /// An init container that keeps running starts before the operator, and stops after it.
    fn container(&self, runs_as_root: bool) -> Value {
        let address = SocketAddr::new(ADDRESS.ip(), self.port).to_string();
        let mut arguments = vec![
            "proxy".to_owned(),
            format!("--listen={address}"),
            format!("--tls-dir={TLS_DIR}"),
            format!("--account-dir={SHARED_DIR}"),
        ];
        // With a volume at the account's path, Kubernetes mounts no token there.
        let mut mounts = vec![
            mount("cluster", ACCOUNT, true),
            mount("tls", TLS_DIR, false),
            mount("shared", SHARED_DIR, false),
        ];
        if self.rules.is_some() {
            arguments.push(format!("--rules={RULES_DIR}/rules.yaml"));
            mounts.push(mount("rules", RULES_DIR, true));
        }
        arguments.extend_from_slice(&self.flags);
        let probe = ["permadiff", "proxy", "ready", &address, &format!("{SHARED_DIR}/ca.crt")];
        let mut container = json!({
            "name": NAME, "image": self.image, "restartPolicy": "Always", "args": arguments, "volumeMounts": mounts,
            "startupProbe": {"exec": {"command": probe}, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 60},
            "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true,
                "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"},
            },
        });
        if runs_as_root {
            container["securityContext"]["runAsUser"] = 65532.into();
        }
        container
    }

    fn volumes(&self) -> Vec<Value> {
        let field = |path: &str, field: &str| json!({"items": [{"path": path, "fieldRef": {"fieldPath": field}}]});
        let namespace = json!({"downwardAPI": field("namespace", "metadata.namespace")});
        let ca = json!({"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}});
        // Kubernetes' own volume asks for this life, for which the server gives a longer one.
        let token = json!({"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}});
        let volume = |role: &str, kind: &str, source: Value| json!({"name": format!("{NAME}-{role}"), kind: source});
        let mut volumes = vec![
            volume("token", "projected", json!({"sources": [token, namespace]})),
            volume("cluster", "projected", json!({"sources": [ca, namespace]})),
            volume("tls", "emptyDir", json!({"medium": "Memory"})),
            // Not in memory: that folder would be sticky, and Linux follows no other user's links there.
            volume("shared", "emptyDir", json!({})),
        ];
        let rules = field("rules.yaml", &format!("metadata.annotations['{RULES_ANNOTATION}']"));
        volumes.extend(self.rules.is_some().then(|| volume("rules", "downwardAPI", rules)));
        volumes
    }
}

pub fn has_sidecar(template: &Value) -> bool {
    let containers = template["spec"]["initContainers"].as_array();
    containers
        .is_some_and(|containers| containers.iter().any(|container| container["name"] == NAME))
}

pub fn remove_from(template: &mut Value) {
    if !has_sidecar(template) {
        return;
    }
    let is_volume = |item: &Value| item["name"].as_str().is_some_and(|name| name.starts_with(NAME));
    let pod = &mut template["spec"];
    remove(pod, "initContainers", |container| container["name"] == NAME);
    remove(pod, "volumes", is_volume);
    for container in items(pod, "containers") {
        if remove(container, "volumeMounts", is_volume) {
            remove(container, "env", |variable| {
                VARIABLES.iter().any(|own| variable["name"] == *own)
            });
        }
    }
    if let Some(Value::Object(metadata)) = template.get_mut("metadata")
        && let Some(Value::Object(annotations)) = metadata.get_mut("annotations")
        && annotations.remove(RULES_ANNOTATION).is_some()
        && annotations.is_empty()
    {
        metadata.remove("annotations");
    }
}

fn mount(role: &str, path: &str, is_read_only: bool) -> Value {
    let mut mount = json!({"name": format!("{NAME}-{role}"), "mountPath": path});
    if is_read_only {
        mount["readOnly"] = true.into();
    }
    mount
}

fn items<'v>(holder: &'v mut Value, list: &str) -> impl Iterator<Item = &'v mut Value> + use<'v> {
    holder.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}

fn append(holder: &mut Value, list: &str, more: impl IntoIterator<Item = Value>) -> Result<()> {
    match holder.as_object_mut().map(|fields| fields.entry(list).or_insert(Value::Null)) {
        Some(Value::Array(items)) => items.extend(more),
        Some(nothing @ Value::Null) => *nothing = more.into_iter().collect(),
        _ => bail!("{list} is not a list in a pod or a container"),
    }
    Ok(())
}

/// Whether any item went. So does a list that this leaves empty.
fn remove(holder: &mut Value, list: &str, is_ours: impl Fn(&Value) -> bool) -> bool {
    let Some(fields) = holder.as_object_mut() else { return false };
    let Some(Value::Array(items)) = fields.get_mut(list) else { return false };
    let removed = items.extract_if(.., |item| is_ours(item)).count();
    if removed > 0 && items.is_empty() {
        fields.remove(list);
    }
    removed > 0
}
