chartLabel: pg-1.0.0
image: postgres:17
maxWalSize: 4GB
memory: 1Gi
storage: 1Gi
env: [A, B]
# Without it, the password is generated once and then looked up.
password: ""
stampRevision: false
# More objects, by any key.
extra: {}
