apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: permadiff-guard
resources:
- namespace.yaml
- rbac.yaml
- deployment.yaml
- webhook.yaml
# A change to the rules gives the ConfigMap a new name, which restarts the guard.
configMapGenerator:
- name: permadiff-guard-rules
  files: [rules.yaml]
images:
- name: permadiff
  # Set this to the image that you built from deploy/Dockerfile, or to a release's.
  newName: registry.example.com/permadiff
  newTag: 0.1.0
