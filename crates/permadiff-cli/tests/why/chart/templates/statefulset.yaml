apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
        {{- if .Values.labelPods }}
        helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
        {{- end }}
      annotations:
        {{- if .Values.hashWholeManifest }}
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
        {{- else }}
        checksum/config: {{ sha256sum .Values.maxWalSize | quote }}
        {{- end }}
        checksum/secret: {{ sha256sum .Values.password | quote }}
    spec:
      containers:
      - name: postgres
        image: postgres:17
        env:
        - {name: PGDATA, value: /data}
        - {name: TZ, value: UTC}
        envFrom:
        - secretRef: {name: {{ .Release.Name }}-login}
        resources:
          limits: {memory: 1Gi}
        volumeMounts:
        - {name: conf, mountPath: /etc/postgresql}
      volumes:
      - name: conf
        configMap: {name: {{ .Release.Name }}-conf}
