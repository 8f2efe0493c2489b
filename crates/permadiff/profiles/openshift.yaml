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
