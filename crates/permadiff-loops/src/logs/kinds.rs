//! The built-in kinds, by the names that logs give them.

/// Each API version with its kinds. A short name follows a colon.
const KINDS: &[(&str, &str)] = &[
    (
        "v1",
        "ConfigMap:cm Endpoints LimitRange Node PersistentVolume:pv PersistentVolumeClaim:pvc Pod \
         ResourceQuota Secret Service:svc ServiceAccount",
    ),
    (
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition:crd"),
    ("apiregistration.k8s.io/v1", "APIService"),
    ("apps/v1", "ControllerRevision DaemonSet:ds Deployment ReplicaSet StatefulSet:sts"),
    ("autoscaling/v2", "HorizontalPodAutoscaler:hpa"),
    ("batch/v1", "CronJob Job"),
    ("coordination.k8s.io/v1", "Lease"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
    ("networking.k8s.io/v1", "IPAddress Ingress NetworkPolicy"),
    ("policy/v1", "PodDisruptionBudget:pdb"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole ClusterRoleBinding Role RoleBinding"),
    ("storage.k8s.io/v1", "CSIDriver StorageClass VolumeAttachment"),
];

/// The API version and the kind that a name or a short name stands for, in any letter case.
pub(crate) fn builtin(name: &str) -> Option<(&'static str, &'static str)> {
    KINDS.iter().find_map(|(api_version, kinds)| {
        let is_named = |kind: &&str| kind.split(':').any(|it| it.eq_ignore_ascii_case(name));
        Some((*api_version, kinds.split(' ').find(is_named)?.split(':').next()?))
    })
}

/// The likely kind of a resource such as `statefulsets`, where no object shows it.
pub(super) fn of_resource(plural: &str) -> String {
    let singular = plural.strip_suffix("ies").map(|stem| format!("{stem}y"));
    let singular = singular.as_deref().or(plural.strip_suffix('s')).unwrap_or(plural);
    let spellings = [plural, singular, singular.strip_suffix('e').unwrap_or(singular)];
    let mut letters = singular.chars();
    let capitalised = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters);
    let known = spellings.into_iter().find_map(builtin);
    known.map_or_else(|| capitalised.collect(), |(_, kind)| kind.to_owned())
}
