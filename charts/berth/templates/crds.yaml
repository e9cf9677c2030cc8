{{- /* Not in crds/, which Helm never upgrades. */}}
{{- if .Values.crds.install }}
{{- range splitList "\n---\n" (print "\n" (.Files.Get "files/crds.yaml")) }}
{{- with fromYaml . }}
---
{{ merge . (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
