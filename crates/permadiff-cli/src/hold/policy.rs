//! The text of a hold: a ValidatingAdmissionPolicy and its binding.

use xxhash_rust::xxh3::xxh3_64;

use super::{HoldArgs, Workload};

pub(super) struct Policy<'a> {
    pub args: &'a HoldArgs,
    pub namespace: &'a str,
}

impl Policy<'_> {
    /// The same for the same workload and account, so that a second run replaces or undoes the first.
    fn name(&self) -> String {
        let Workload { kind, name, .. } = &self.args.workload;
        let hash =
            xxh3_64(format!("{kind}/{}/{name}/{}", self.namespace, self.args.user).as_bytes());
        let name = name[..name.len().min(36)].replace('.', "-");
        format!("permadiff-hold-{name}-{:08x}", hash >> 32)
    }

    fn subject(&self) -> String {
        format!("{} {}/{}", self.args.workload.kind, self.namespace, self.args.workload.name)
    }

    fn undo(&self) -> String {
        format!(
            "kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy {}",
            self.name()
        )
    }

    pub(super) fn notice(&self) -> String {
        let (user, subject) = (cel_string(&self.args.user), self.subject());
        let effect = match self.args.report {
            true => format!(
                "warns when {user} changes the pod template of {subject}.\nIt holds nothing."
            ),
            false => format!(
                "stops {user} from changing the pod template of {subject}.\n\
                 Real upgrades by that account are held too, until you undo it.\n\
                 It never blocks a create, a delete or scaling, and an update that scales may change the template."
            ),
        };
        format!("This policy {effect}\nUndo: {}", self.undo())
    }

    pub(super) fn manifests(&self) -> String {
        let Workload { kind, resource, name: workload } = &self.args.workload;
        let (name, namespace, subject, undo) =
            (self.name(), self.namespace, self.subject(), self.undo());
        let is_the_user = format!("request.userInfo.username == {}", cel_string(&self.args.user));
        let is_the_user = is_the_user.replace('\'', "''");
        let scales = match *kind {
            "DaemonSet" => "",
            _ => "\n      || object.spec.replicas != oldObject.spec.replicas",
        };
        let actions = if self.args.report { "Warn, Audit" } else { "Deny, Audit" };
        let verb = if self.args.report { "would hold" } else { "holds" };
        format!(
            r#"apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {name}
  labels:
    app.kubernetes.io/managed-by: permadiff-hold
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: "{namespace}"
    resourceRules:
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: [{resource}]
      resourceNames: ["{workload}"]
      operations: [UPDATE]
  matchConditions:
  - name: held-account
    expression: '{is_the_user}'
  validations:
  - expression: >-
      object.spec.template == oldObject.spec.template{scales}
      || has(oldObject.metadata.deletionTimestamp)
    reason: Forbidden
    message: >-
      permadiff {verb} this account's changes to the pod template of {subject}, real upgrades too.
      Undo: {undo}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {name}
  labels:
    app.kubernetes.io/managed-by: permadiff-hold
spec:
  policyName: {name}
  validationActions: [{actions}]
"#
        )
    }
}

/// A CEL literal in printable ASCII, so that it is safe in YAML, a comment and a terminal too.
fn cel_string(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.to_string(),
        _ => format!("\\U{:08x}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
