apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pg
spec:
  replicas: 2
  serviceName: pg
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: pg}
  template:
    metadata:
      labels: {app: pg, helm.sh/chart: {{ .Values.chartLabel }}}
      annotations:
        checksum/config: {{ include "pg/templates/config.yaml" . | sha256sum | quote }}
        {{- if .Values.stampRevision }}
        release: {{ .Release.Revision | quote }}
        {{- end }}
    spec:
      containers:
      - name: postgres
        image: {{ .Values.image }}
        env:
        {{- range .Values.env }}
        - {name: {{ . }}, value: "1"}
        {{- end }}
        envFrom: [{secretRef: {name: pg-login}}]
        resources:
          limits: {memory: {{ .Values.memory | quote }}}
      volumes: [{name: conf, configMap: {name: pg-conf}}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: {{ .Values.storage }}}
