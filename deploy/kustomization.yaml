apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- rbac.yaml
- deployment.yaml
images:
- name: permadiff
  # Set this to the image that you built from deploy/Dockerfile, or to a release's.
  newName: registry.example.com/permadiff
  newTag: 0.1.0
