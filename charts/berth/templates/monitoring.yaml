{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge (dict "labels" (deepCopy .labels)) (include "berth.metadata" $ | fromYaml) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "berth.selector" (list $ "berth") | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (dict "labels" (deepCopy .labels)) (include "berth.metadata" $ | fromYaml) | toYaml | nindent 2 }}
spec:
  {{- /* The operator names a job after its Service. */}}
  {{- $own := printf "namespace=%q,job=%q" $.Release.Namespace (include "berth.name" $) }}
  {{- $.Files.Get "files/alerts.yaml" | replace `job="berth"` $own | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (dict "name" (print (include "berth.name" $) "-dashboard") "labels" (deepCopy .labels)) (include "berth.metadata" $ | fromYaml) | toYaml | nindent 2 }}
data:
  {{ include "berth.name" $ }}.json: |
    {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
