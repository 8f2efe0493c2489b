about: An array inside a JSON annotation comes in map order, so the pod is patched at every sync.
source: https://github.com/kubevirt/kubevirt/issues/14442
verdict: in-sync
changes: []
