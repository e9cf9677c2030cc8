{{/* The name of the release's objects. It leaves room for a suffix. */}}
{{- define "berth.name" -}}
{{- ternary .Release.Name (printf "%s-berth" .Release.Name) (contains "berth" .Release.Name) | replace "." "-" | trunc 50 | trimAll "-" -}}
{{- end }}

{{/* These two take the root context and an application's name. */}}
{{- define "berth.selector" -}}
app.kubernetes.io/name: {{ index . 1 }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | replace "+" "_" | quote }}
{{- end }}

{{/* The name and labels of one of the scheduler's objects. */}}
{{- define "berth.clusterMetadata" -}}
name: {{ include "berth.name" . }}
labels:
  {{- include "berth.labels" (list . "berth") | nindent 2 }}
{{- end }}

{{- define "berth.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "berth.clusterMetadata" . }}
{{- end }}

{{- define "berth.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion | replace "+" "_" }}{{ end }}
{{- end }}
{{- end }}

{{/* What the scheduler's and the probe's pods have in common. */}}
{{- define "berth.pod" -}}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- include "berth.pullSecrets" . }}
{{- end }}

{{- define "berth.pullSecrets" -}}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "berth.container" -}}
image: {{ include "berth.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* Binds the ClusterRole and the Role of a name to its ServiceAccount. Takes the root context, an application's name and that name. */}}
{{- define "berth.account" -}}
{{- $root := first . }}
{{- $name := last . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ $root.Release.Namespace | quote }}
  name: {{ $name }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- if eq $kind "Role" }}
  namespace: {{ $root.Release.Namespace | quote }}
  {{- end }}
  name: {{ $name }}
  labels:
    {{- include "berth.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ $root.Release.Namespace | quote }}, name: {{ $name }}}
{{- end }}
{{- end }}

{{/* The schedulerNames that the release serves, as a JSON list. */}}
{{- define "berth.schedulerNames" -}}
{{- $names := list .Values.schedulerName }}
{{- range regexFindAll "--scheduler-name[= ][^ ]+" (join " " .Values.extraArgs) -1 }}
{{- $names = concat $names (substr (len "--scheduler-name=") -1 . | splitList ",") }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/*
A webhook may set a pod's schedulerName, and a policy that did not match before the webhooks is not run again after them.
So a policy matches every pod that shares a GPU, and asks berth.isServed in its mutation.
*/}}
{{- define "berth.matchSharers" -}}
matchConstraints:
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
matchConditions:
  - name: shares-a-gpu
    expression: has(object.metadata.annotations) && ('gpu-fraction' in object.metadata.annotations || 'gpu-memory' in object.metadata.annotations)
{{- end }}

{{- define "berth.isServed" -}}
object.spec.?schedulerName.orValue('') in {{ include "berth.schedulerNames" . }}
{{- end }}

{{/* The version in which the cluster serves MutatingAdmissionPolicy, if it does. */}}
{{- define "berth.admissionVersion" -}}
{{- $served := "" }}
{{- range list "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}{{ $served = . }}{{ end }}
{{- end }}
{{- $served }}
{{- end }}
