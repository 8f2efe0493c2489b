about: As zeros-dropped-by-controller, but the owner also turns a true flag to false.
source: https://github.com/epam/edp-keycloak-operator/issues/379
verdict: update
changes:
- nested
