image:
  # Set this to the image that you built from deploy/Dockerfile, or to a release's.
  repository: registry.example.com/permadiff
  # The chart's appVersion, if empty.
  tag: ""
  pullSecrets: []

# These apply to the pods of both the guard and the watcher.
nodeSelector: {}
tolerations: []
priorityClassName: ""

# A PodMonitor for the Prometheus Operator.
podMonitor: false

# The webhook. It acts only where the label permadiff/guard is enforce or report.
guard:
  enabled: true
  replicas: 2
  # The entries under `rules` in a rule file.
  rules: []
  # If any are listed, the guard is called for these namespaces alone.
  namespaces: []
  # The release's own namespace is always left out too.
  excludedNamespaces: [kube-system]
  timeoutSeconds: 1
  # By default the guard makes and rotates its own certificates. To give it one, name a Secret of
  # type kubernetes.io/tls for RELEASE-guard.NAMESPACE.svc. It then has no right to any Secret or
  # webhook configuration.
  tls:
    secretName: ""
    # The CA in PEM form, unless something else injects it.
    caBundle: ""
  # For example cert-manager.io/inject-ca-from.
  webhookAnnotations: {}
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {memory: 256Mi}

# Finds loops in every namespace, and reports them in its log and metrics. It can only read.
watch:
  enabled: true
  # More flags, such as --kind=default,postgresqls. A further kind needs a rule under extraRights.
  extraArgs: []
  extraRights: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 768Mi}
