# OpenShift adds a pull secret for its own registry to every ServiceAccount. `imagePullSecrets` is
# atomic there, so the controller takes the whole list, the owner's items included.
#
# Source: pkg/internalregistry/controllers/service_account_controller.go
# in https://github.com/openshift/openshift-controller-manager
apiVersion: permadiff/v1
kind: Rules
rules:
- match: {group: "", kind: ServiceAccount}
  injected:
    imagePullSecrets: [{name: "*-dockercfg-*"}]
    secrets: [{name: "*-dockercfg-*"}]
  reason: OpenShift gives every service account a pull secret for its internal registry.
# A Route without a host gets a generated one, and an update without a host keeps the old one.
# Routes have no CRD on OpenShift, so their defaults are listed here too.
#
# Sources: route/v1/types.go in https://github.com/openshift/api, and the route strategy's
# PrepareForUpdate in OpenShift's API server.
- match: {group: route.openshift.io, kind: Route}
  injected:
    spec.host: ["*"]
  reason: OpenShift generates a host for a Route that names none, and never clears it.
- match: {group: route.openshift.io, kind: Route}
  injected:
    spec.wildcardPolicy: [None]
    spec.to.kind: [Service]
    spec.to.weight: [100]
    "spec.alternateBackends[*].kind": [Service]
    "spec.alternateBackends[*].weight": [100]
  reason: OpenShift fills in this default.
