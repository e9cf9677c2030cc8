# Written by scripts/manifests from charts/berth. Do not edit.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: berth-jobs
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE]}
  matchConditions:
    - name: is-berths
      expression: object.spec.template.spec.?schedulerName.orValue('') == "berth"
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
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: berth-jobs
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  policyName: berth-jobs
