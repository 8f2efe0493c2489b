about: The pairs are shuffled, and two keys have also swapped their values.
source: https://github.com/open-cluster-management-io/ocm/pull/1644
verdict: roll
changes:
- args
