# Written by scripts/manifests from charts/berth. Do not edit.
---
apiVersion: v1
kind: Namespace
metadata:
  name: berth-system
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: berth-placeholder
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
description: For the pods with which berth holds room. Other schedulers cannot preempt them, and they preempt nothing.
value: 1000000000
preemptionPolicy: Never
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
description: For berth itself, so that no workload preempts its scheduler.
value: 1000000000
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "berth-system"
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
      app.kubernetes.io/instance: "berth"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "berth-system"
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
---
# It has no role, and serves only to pull the image.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "berth-system"
  name: berth-reservation
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: "berth-system"
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
data:
  config.yaml: |
    apiVersion: berth.scheduler/v1alpha1
    kind: Configuration
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
rules:
  # What berth watches. A kind that the cluster lacks is passed over.
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
    verbs: [get, list, watch]
  - apiGroups: ["apps"]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: ["argoproj.io"]
    resources: [workflows]
    verbs: [get, list, watch]
  - apiGroups: ["batch"]
    resources: [cronjobs, jobs]
    verbs: [get, list, watch]
  - apiGroups: ["batch.volcano.sh"]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: ["berth.scheduler"]
    resources: [maintenances, nodelatencies, podgroups, powerbudgets, queues, topologies]
    verbs: [get, list, watch]
  - apiGroups: ["grove.io"]
    resources: [podcliques, podcliquescalinggroups, podcliquesets]
    verbs: [get, list, watch]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [get, list, watch]
  - apiGroups: ["kai.scheduler"]
    resources: [topologies]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs, mpijobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [get, list, watch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [clusterqueues, cohorts, localqueues, resourceflavors, topologies, workloadpriorityclasses]
    verbs: [get, list, watch]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets]
    verbs: [get, list, watch]
  - apiGroups: ["nvidia.com"]
    resources: [clusterpolicies]
    verbs: [get, list, watch]
  - apiGroups: ["policy"]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: ["ray.io"]
    resources: [rayclusters, rayjobs, rayservices]
    verbs: [get, list, watch]
  - apiGroups: ["resource.k8s.io"]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
    verbs: [get, list, watch]
  - apiGroups: ["scheduler.grove.io"]
    resources: [podgangs]
    verbs: [get, list, watch]
  - apiGroups: ["scheduling.k8s.io"]
    resources: [podgroups, priorityclasses, workloads]
    verbs: [get, list, watch]
  - apiGroups: ["scheduling.run.ai"]
    resources: [podgroups, queues]
    verbs: [get, list, watch]
  - apiGroups: ["scheduling.volcano.sh"]
    resources: [podgroups, queues]
    verbs: [get, list, watch]
  - apiGroups: ["scheduling.x-k8s.io"]
    resources: [podgroups]
    verbs: [get, list, watch]
  - apiGroups: ["serving.knative.dev"]
    resources: [revisions]
    verbs: [get, list, watch]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: [sparkapplications]
    verbs: [get, list, watch]
  - apiGroups: ["storage.k8s.io"]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: ["topology.node.k8s.io"]
    resources: [noderesourcetopologies]
    verbs: [get, list, watch]
  - apiGroups: ["topology.volcano.sh"]
    resources: [hypernodes]
    verbs: [get, list, watch]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs]
    verbs: [get, list, watch]
  # Measured load, for the pods that ask for a profile that needs it.
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]
  # Binding, evicting and saying why.
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods, pods/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Status, and the annotations that outlive a restart.
  - apiGroups: [berth.scheduler, scheduling.run.ai]
    resources: [podgroups, podgroups/status, queues, queues/status]
    verbs: [patch]
  - apiGroups: [scheduling.k8s.io, scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups/status, queues]
    verbs: [patch]
  - apiGroups: [berth.scheduler]
    resources: [maintenances/status, powerbudgets/status]
    verbs: [patch]
  # Asking an autoscaler for a gang's nodes, where a Queue opts in.
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, create, delete]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [create, delete]
  # Volumes and devices, which are prepared before a bind.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes, pods/finalizers]
    verbs: [update]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [create, update, patch, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/binding, resourceclaims/status]
    verbs: [update, patch]
---
# Kubernetes adds view to edit, and edit to admin. The kinds that have no namespace reach only those who hold a role in the whole cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-view
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [berth.scheduler]
    resources: [podgroups, queues, topologies]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-edit
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [berth.scheduler]
    resources: [podgroups]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth}
subjects:
  - {kind: ServiceAccount, namespace: "berth-system", name: berth}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "berth-system"
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
rules:
  # Checkpoints of measured load.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["berth"]
    verbs: [get, update]
  # Placeholders and GPU reservations.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [update, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "berth-system"
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth}
subjects:
  - {kind: ServiceAccount, namespace: "berth-system", name: berth}
---
apiVersion: v1
kind: Service
metadata:
  namespace: "berth-system"
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  selector:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "berth-system"
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  replicas: 2
  # A replica that cannot start never replaces one that works.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
      app.kubernetes.io/instance: "berth"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: berth
        app.kubernetes.io/name: berth
        app.kubernetes.io/version: devel
    spec:
      serviceAccountName: berth
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: "berth"
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: berth
              app.kubernetes.io/instance: "berth"
      containers:
        - name: berth
          image: "berth:devel"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - run
            - --config=/etc/berth/config.yaml
            - "--scheduler-name=berth"
            - --own-namespace=berth-system
            - --log-format=json
            - --log-level=info
            - --placeholder-priority-class=berth-placeholder
            - "--placeholder-image=registry.k8s.io/pause:3.10"
            - "--gpu-reservation-image=berth:devel"
            - --gpu-reservation-priority-class=berth-placeholder
            - --gpu-reservation-service-account=berth-reservation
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
            requests:
              cpu: 500m
              memory: 512Mi
          volumeMounts:
            - {name: config, mountPath: /etc/berth, readOnly: true}
      volumes:
        - name: config
          configMap: {name: berth}
---
# A busy API server serves the lease apart from berth's other calls, as it does kube-scheduler's.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: "berth-system", name: berth}
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], namespaces: ["berth-system"], verbs: [get, create, update]}
---
# Binds and evictions get the level that kube-scheduler's have, and do not queue with every other service account.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: berth-binds
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 800
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: "berth-system", name: berth}
      resourceRules:
        - {apiGroups: [""], resources: [pods/binding, pods/eviction], namespaces: ["*"], verbs: [create]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-annotations
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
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
        has(object.metadata.annotations) && ["berth.scheduler/admitted","berth.scheduler/started-with","berth.scheduler/gpus","berth.scheduler/visible-devices","berth.scheduler/numa","berth.scheduler/backup-node"].exists(key, key in object.metadata.annotations) :
        ["berth.scheduler/admitted","berth.scheduler/started-with","berth.scheduler/gpus","berth.scheduler/visible-devices","berth.scheduler/numa","berth.scheduler/backup-node"].exists(key, object.metadata.?annotations[?key].orValue('') != oldObject.metadata.?annotations[?key].orValue('') && (has(oldObject.spec.nodeName) || object.metadata.?annotations[?key].orValue('') != ''))
        || has(oldObject.spec.nodeName) && oldObject.spec.schedulerName != 'default-scheduler' &&
        ["gpu-fraction","gpu-memory","gpu-fraction-num-devices"].exists(key, object.metadata.?annotations[?key].orValue('') != oldObject.metadata.?annotations[?key].orValue(''))
  validations:
    - expression: authorizer.group('').resource('pods').subresource('binding').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: >-
        only a scheduler may write the annotations berth.scheduler/admitted, berth.scheduler/started-with, berth.scheduler/gpus, berth.scheduler/visible-devices, berth.scheduler/numa, berth.scheduler/backup-node,
        or change gpu-fraction, gpu-memory, gpu-fraction-num-devices once a pod has a node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-annotations
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/instance: "berth"
    app.kubernetes.io/version: "devel"
spec:
  policyName: berth-annotations
  validationActions: [Deny]
