{{- if not .Values.dryRun }}
{{- $name := include "berth.name" . }}
{{- $labels := include "berth.labels" (list . "berth") }}
{{- if .Values.tenants.guardAnnotations }}
{{- $written := list }}
{{- range list "admitted" "started-with" "gpus" "visible-devices" "numa" "backup-node" }}
{{- $written = append $written (print "berth.scheduler/" .) }}
{{- end }}
{{- $share := list "gpu-fraction" "gpu-memory" "gpu-fraction-num-devices" }}
{{- $new := "object.metadata.?annotations[?key].orValue('')" }}
{{- $old := "oldObject.metadata.?annotations[?key].orValue('')" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-annotations
  labels:
    {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
  # A pod with no node may lose these annotations and change its share. kube-scheduler's pods have no share.
  matchConditions:
    - name: writes-what-a-scheduler-writes
      expression: >-
        oldObject == null ?
        has(object.metadata.annotations) && {{ toJson $written }}.exists(key, key in object.metadata.annotations) :
        {{ toJson $written }}.exists(key, {{ $new }} != {{ $old }} && (has(oldObject.spec.nodeName) || {{ $new }} != ''))
        || has(oldObject.spec.nodeName) && oldObject.spec.schedulerName != 'default-scheduler' &&
        {{ toJson $share }}.exists(key, {{ $new }} != {{ $old }})
  validations:
    - expression: authorizer.group('').resource('pods').subresource('binding').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: >-
        only a scheduler may write the annotations {{ join ", " $written }},
        or change {{ join ", " $share }} once a pod has a node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-annotations
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}-annotations
  validationActions: [Deny]
{{- end }}
{{- if .Values.tenants.aggregateRoles }}
---
# Kubernetes adds view to edit, and edit to admin. The kinds that have no namespace reach only those who hold a role in the whole cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels:
    {{- $labels | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [berth.scheduler]
    resources: [podgroups, queues, topologies]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels:
    {{- $labels | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [berth.scheduler]
    resources: [podgroups]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
{{- range $queue, $groups := .Values.tenants.queueReaders }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ print $name "-read-queue-" $queue | quote }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  - apiGroups: [berth.scheduler]
    resources: [queues]
    resourceNames: [{{ quote $queue }}]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ print $name "-read-queue-" $queue | quote }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ print $name "-read-queue-" $queue | quote }}}
subjects:
  {{- range $groups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
{{- end }}
