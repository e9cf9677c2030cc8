{{- $version := include "berth.admissionVersion" . }}
{{- if and $version .Values.jobs.ignoreDisruptions (not .Values.dryRun) }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ include "berth.name" . }}-jobs
  labels:
    {{- include "berth.labels" (list . "berth") | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE]}
  matchConditions:
    - name: is-berths
      expression: object.spec.template.spec.?schedulerName.orValue('') == {{ quote .Values.schedulerName }}
    # Kubernetes allows a policy only where pods are never restarted in place.
    - name: can-take-a-policy
      expression: "!has(object.spec.podFailurePolicy) && object.spec.template.spec.?restartPolicy.orValue('') == 'Never'"
  # berth counts the failures of a Job that lacks the rule.
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # The API server has defaulted podReplacementPolicy by now, and allows only Failed beside a podFailurePolicy.
        expression: >-
          [JSONPatch{op: 'add', path: '/spec/podReplacementPolicy', value: 'Failed'},
          JSONPatch{op: 'add', path: '/spec/podFailurePolicy', value: {'rules': [
          {'action': dyn('Ignore'), 'onPodConditions': dyn([{'type': 'DisruptionTarget', 'status': 'True'}])}]}}]
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ include "berth.name" . }}-jobs
  labels:
    {{- include "berth.labels" (list . "berth") | nindent 4 }}
spec:
  policyName: {{ include "berth.name" . }}-jobs
{{- end }}
