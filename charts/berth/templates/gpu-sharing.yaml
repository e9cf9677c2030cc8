{{- $version := include "berth.admissionVersion" . }}
{{- if and $version .Values.gpuSharing.admissionPolicy .Values.gpuSharing.reservations (not .Values.dryRun) }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  {{- include "berth.clusterMetadata" . | nindent 2 }}
spec:
  {{- include "berth.matchSharers" . | nindent 2 }}
  # Without the variable, most CUDA images see every GPU of their node.
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  variables:
    - name: name
      expression: object.metadata.annotations[?'gpu-fraction-container-name'].orValue(object.spec.containers[0].name)
    - name: field
      expression: "object.spec.containers.exists(c, c.name == variables.name) ? 'containers' : 'initContainers'"
    - name: containers
      expression: "variables.field == 'containers' ? dyn(object.spec.containers) : dyn(object.spec.?initContainers.orValue([]))"
    - name: index
      expression: variables.containers.map(c, string(c.name)).indexOf(string(variables.name))
    - name: names
      expression: variables.containers[variables.index].?env.orValue([]).map(e, string(e.name))
    - name: path
      expression: "'/spec/' + variables.field + '/' + string(variables.index) + '/env'"
    - name: entry
      expression: >-
        {'name': dyn('NVIDIA_VISIBLE_DEVICES'),
        'valueFrom': dyn({'fieldRef': {'fieldPath': "metadata.annotations['berth.scheduler/visible-devices']"}})}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !({{ include "berth.isServed" . }}) || variables.index < 0 ? [] :
          size(variables.names) == 0 ? [JSONPatch{op: 'add', path: variables.path, value: [variables.entry]}] :
          'NVIDIA_VISIBLE_DEVICES' in variables.names ?
          [JSONPatch{op: 'replace', path: variables.path + '/' + string(variables.names.lastIndexOf('NVIDIA_VISIBLE_DEVICES')), value: variables.entry}] :
          [JSONPatch{op: 'add', path: variables.path + '/-', value: variables.entry}]
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  {{- include "berth.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "berth.name" . }}
{{- with .Values.gpuSharing.sharerRuntimeClassName }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ include "berth.name" $ }}-gpu-runtime
  labels:
    {{- include "berth.labels" (list $ "berth") | nindent 4 }}
spec:
  # The policy acts only while the class exists.
  paramKind: {apiVersion: node.k8s.io/v1, kind: RuntimeClass}
  {{- include "berth.matchSharers" $ | nindent 2 }}
  # berth holds back a pod that lacks a class it needs, and says so.
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          {{ include "berth.isServed" $ }} && !has(object.spec.runtimeClassName) ?
          [JSONPatch{op: 'add', path: '/spec/runtimeClassName', value: {{ quote . }}}] : []
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ include "berth.name" $ }}-gpu-runtime
  labels:
    {{- include "berth.labels" (list $ "berth") | nindent 4 }}
spec:
  policyName: {{ include "berth.name" $ }}-gpu-runtime
  paramRef: {name: {{ quote . }}, parameterNotFoundAction: Allow}
{{- end }}
{{- end }}
