# Written by scripts/manifests from charts/berth. Do not edit.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: shares-a-gpu
      expression: has(object.metadata.annotations) && ('gpu-fraction' in object.metadata.annotations || 'gpu-memory' in object.metadata.annotations)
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
          !(object.spec.?schedulerName.orValue('') in ["berth"]) || variables.index < 0 ? [] :
          size(variables.names) == 0 ? [JSONPatch{op: 'add', path: variables.path, value: [variables.entry]}] :
          'NVIDIA_VISIBLE_DEVICES' in variables.names ?
          [JSONPatch{op: 'replace', path: variables.path + '/' + string(variables.names.lastIndexOf('NVIDIA_VISIBLE_DEVICES')), value: variables.entry}] :
          [JSONPatch{op: 'add', path: variables.path + '/-', value: variables.entry}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: berth-gpu-runtime
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  # The policy acts only while the class exists.
  paramKind: {apiVersion: node.k8s.io/v1, kind: RuntimeClass}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: shares-a-gpu
      expression: has(object.metadata.annotations) && ('gpu-fraction' in object.metadata.annotations || 'gpu-memory' in object.metadata.annotations)
  # berth holds back a pod that lacks a class it needs, and says so.
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.spec.?schedulerName.orValue('') in ["berth"] && !has(object.spec.runtimeClassName) ?
          [JSONPatch{op: 'add', path: '/spec/runtimeClassName', value: "nvidia"}] : []
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  policyName: berth
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: berth-gpu-runtime
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  policyName: berth-gpu-runtime
  paramRef: {name: "nvidia", parameterNotFoundAction: Allow}
