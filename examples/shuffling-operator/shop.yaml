apiVersion: shuffling.example.com/v1
kind: App
metadata:
  name: shop
spec:
  image: example.com/shop:1
  env: {CURRENCY: EUR, LOG_LEVEL: info, REGION: north}
  sidecars: {backup: "example.com/backup:1", metrics: "example.com/metrics:1"}
