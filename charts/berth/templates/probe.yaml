{{- if .Values.latency.probe.enabled }}
{{- $name := print (include "berth.name" .) "-probe" }}
{{- $app := list . "berth-probe" }}
{{- include "berth.account" (append $app $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "berth.labels" $app | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [berth.scheduler]
    resources: [nodelatencies]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}
  labels:
    {{- include "berth.labels" $app | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}
  labels:
    {{- include "berth.labels" $app | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "berth.selector" $app | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "berth.labels" $app | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "berth.pod" . | nindent 6 }}
      {{- pick .Values.latency.probe "nodeSelector" "tolerations" | toYaml | nindent 6 }}
      containers:
        - name: probe
          {{- include "berth.container" . | nindent 10 }}
          args:
            - probe
            - --node=$(NODE_NAME)
            - --namespace={{ .Release.Namespace }}
            - --peers=app.kubernetes.io/name=berth-probe,app.kubernetes.io/instance={{ .Release.Name }}
            - --interval={{ .Values.latency.probe.interval }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: probe, containerPort: 7947}
          readinessProbe:
            tcpSocket: {port: probe}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.latency.probe.resources | nindent 12 }}
{{- end }}
