{{- include "berth.account" (list . "berth" (include "berth.name" .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "berth.clusterMetadata" . | nindent 2 }}
rules:
  # What berth watches. A kind that the cluster lacks is passed over.
  {{- range $group, $resources := dict
    "" "namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods"
    "apps" "deployments, replicasets, statefulsets"
    "argoproj.io" "workflows"
    "batch" "cronjobs, jobs"
    "batch.volcano.sh" "jobs"
    "berth.scheduler" "maintenances, nodelatencies, podgroups, powerbudgets, queues, topologies"
    "grove.io" "podcliques, podcliquescalinggroups, podcliquesets"
    "jobset.x-k8s.io" "jobsets"
    "kai.scheduler" "topologies"
    "kubeflow.org" "jaxjobs, mpijobs, pytorchjobs, tfjobs, xgboostjobs"
    "kueue.x-k8s.io" "clusterqueues, cohorts, localqueues, resourceflavors, topologies, workloadpriorityclasses"
    "leaderworkerset.x-k8s.io" "leaderworkersets"
    "nvidia.com" "clusterpolicies"
    "policy" "poddisruptionbudgets"
    "ray.io" "rayclusters, rayjobs, rayservices"
    "resource.k8s.io" "deviceclasses, devicetaintrules, resourceclaims, resourceslices"
    "scheduler.grove.io" "podgangs"
    "scheduling.k8s.io" "podgroups, priorityclasses, workloads"
    "scheduling.run.ai" "podgroups, queues"
    "scheduling.volcano.sh" "podgroups, queues"
    "scheduling.x-k8s.io" "podgroups"
    "serving.knative.dev" "revisions"
    "sparkoperator.k8s.io" "sparkapplications"
    "storage.k8s.io" "csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments"
    "topology.node.k8s.io" "noderesourcetopologies"
    "topology.volcano.sh" "hypernodes"
    "trainer.kubeflow.org" "trainjobs" }}
  - apiGroups: [{{ quote $group }}]
    resources: [{{ $resources }}]
    verbs: [get, list, watch]
  {{- end }}
  # Measured load, for the pods that ask for a profile that needs it.
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]
  {{- if not .Values.dryRun }}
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
  {{- if .Values.latency.goldpingerURL }}
  - apiGroups: [berth.scheduler]
    resources: [nodelatencies]
    verbs: [create, update]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
rules:
  # Checkpoints of measured load.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get{{ if not .Values.dryRun }}, create, update{{ end }}]
  {{- if not .Values.dryRun }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote .Values.schedulerName }}]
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
  {{- end }}
{{- if .Values.gpuSharing.reservations }}
---
# It has no role, and serves only to pull the image.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "berth.name" . }}-reservation
  labels:
    {{- include "berth.labels" (list . "berth") | nindent 4 }}
automountServiceAccountToken: false
{{- include "berth.pullSecrets" . }}
{{- end }}
