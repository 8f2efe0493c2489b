maxWalSize: 4GB
password: first-Pa55word
# Many charts put their version on the pods, or hash it along with their configuration.
labelPods: true
hashWholeManifest: false
