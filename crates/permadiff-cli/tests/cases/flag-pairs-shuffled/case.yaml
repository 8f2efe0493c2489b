about: One flag's key=value pairs are joined in map order, so the Deployment rolls between two ReplicaSets.
  The first pair moves too.
source: https://github.com/open-cluster-management-io/ocm/pull/1644
verdict: in-sync
changes: []
