about: The file has the same lines, but one now stands in another section. Sorting all lines would hide
  that.
source: https://github.com/slauger/openvox-operator/issues/77
verdict: update
changes:
- agent.conf
