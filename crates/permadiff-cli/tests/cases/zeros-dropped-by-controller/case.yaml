about: A controller's typed update drops every zero value from a custom resource. The schema cannot tell
  whether they mean the same as absent.
source: https://github.com/epam/edp-keycloak-operator/issues/379
verdict: in-sync
changes: []
