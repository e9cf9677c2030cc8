{{- /* A dry run takes no lease, so a second replica would only repeat the first. */}}
{{- $replicas := int (ternary (min 1 .Values.replicas) .Values.replicas .Values.dryRun) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- merge (dict "apiVersion" "berth.scheduler/v1alpha1" "kind" "Configuration") .Values.config | toYaml | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  # A replica that cannot start never replaces one that works.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "berth.selector" (list . "berth") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "berth.labels" (list . "berth") | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "berth.name" . }}
      {{- include "berth.pod" . | nindent 6 }}
      priorityClassName: {{ .Values.priorityClassName | default (include "berth.name" .) | quote }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "berth.selector" (list . "berth") | nindent 14 }}
      containers:
        - name: berth
          {{- include "berth.container" . | nindent 10 }}
          args:
            - run
            - --config=/etc/berth/config.yaml
            - {{ print "--scheduler-name=" .Values.schedulerName | quote }}
            - --own-namespace={{ .Release.Namespace }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            - --placeholder-priority-class={{ include "berth.name" . }}-placeholder
            - {{ print "--placeholder-image=" .Values.placeholders.image | quote }}
            {{- if .Values.gpuSharing.reservations }}
            - {{ print "--gpu-reservation-image=" (include "berth.image" .) | quote }}
            - --gpu-reservation-priority-class={{ include "berth.name" . }}-placeholder
            - --gpu-reservation-service-account={{ include "berth.name" . }}-reservation
            {{- if has .Values.gpuSharing.deviceNames (list "uuid" "cdi") }}
            - --gpu-device-names={{ .Values.gpuSharing.deviceNames }}
            {{- end }}
            {{- else }}
            - --gpu-device-names=none
            {{- end }}
            {{- range $flag, $value := dict
              "profile" .Values.profile
              "node-selector" .Values.pool
              "dry-run" .Values.dryRun
              "expose-page" .Values.exposePage
              "prometheus" .Values.metrics.prometheusURL
              "goldpinger" .Values.latency.goldpingerURL
              "gpu-reservation-runtime-class" .Values.gpuSharing.runtimeClassName }}
            {{- if $value }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/berth, readOnly: true}
            {{- range $i, $secret := .Values.secrets }}
            - {name: secret-{{ $i }}, mountPath: /etc/berth-secrets/{{ $secret }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "berth.name" . }}}
        {{- range $i, $secret := .Values.secrets }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "berth.selector" (list . "berth") | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "berth.selector" (list . "berth") | nindent 6 }}
{{- end }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "berth.name" . }}-placeholder
  labels:
    {{- include "berth.labels" (list . "berth") | nindent 4 }}
description: For the pods with which berth holds room. Other schedulers cannot preempt them, and they preempt nothing.
value: 1000000000
preemptionPolicy: Never
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "berth.clusterMetadata" . | nindent 2 }}
description: For berth itself, so that no workload preempts its scheduler.
value: 1000000000
{{- end }}
{{- if not .Values.dryRun }}
---
# A busy API server serves the lease apart from berth's other calls, as it does kube-scheduler's.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "berth.clusterMetadata" . | nindent 2 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ .Release.Namespace | quote }}, name: {{ include "berth.name" . }}}
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], namespaces: [{{ .Release.Namespace | quote }}], verbs: [get, create, update]}
---
# Binds and evictions get the level that kube-scheduler's have, and do not queue with every other service account.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ include "berth.name" . }}-binds
  labels:
    {{- include "berth.labels" (list . "berth") | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 800
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ .Release.Namespace | quote }}, name: {{ include "berth.name" . }}}
      resourceRules:
        - {apiGroups: [""], resources: [pods/binding, pods/eviction], namespaces: ["*"], verbs: [create]}
{{- end }}
