about: An operator writes the lines of each section in map order.
source: https://github.com/slauger/openvox-operator/issues/77
verdict: in-sync
changes: []
