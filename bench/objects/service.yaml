apiVersion: v1
kind: Service
metadata:
  name: orders
  labels: {app.kubernetes.io/name: postgres, app.kubernetes.io/instance: orders}
spec:
  selector: {app.kubernetes.io/instance: orders, role: primary}
  ports:
  - {name: postgres, port: 5432, targetPort: postgres}
  - {name: metrics, port: 9187, targetPort: metrics}
