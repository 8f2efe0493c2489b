about: The array is shuffled, and two networks have also swapped their devices.
source: https://github.com/kubevirt/kubevirt/issues/14442
verdict: update
changes:
- links
