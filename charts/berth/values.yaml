image:
  # No image is published. Build one from the Dockerfile, push it, and name it here.
  repository: berth
  # Defaults to the chart's appVersion.
  tag: ""
  # If set, it is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# One leads, and the others stand by with warm caches.
replicas: 2
# The spec.schedulerName of the pods to schedule.
schedulerName: berth
# A label selector for the nodes that this release fills. Each pool needs a schedulerName of its own.
pool: ""
# Shadow the scheduler of schedulerName: one replica, with a role that can write nothing.
dryRun: false
# The profile for pods that name none.
profile: ""
# A Configuration without its apiVersion and kind, such as {batch: {requireQueue: true}}.
config: {}
# Serve the page, which names every team's pods, to the whole cluster network and not only to port-forwards.
exposePage: false
log:
  format: json
  level: info
# Further arguments of `berth run`.
extraArgs: []
# Secrets of the release's namespace, each mounted at /etc/berth-secrets/NAME, such as one with Prometheus' token and CA.
secrets: []

crds:
  # Turn this off in every release but one. Uninstalling never removes them.
  install: true

jobs:
  # Keeps evictions from counting against the backoffLimit of berth's Jobs, if the cluster serves MutatingAdmissionPolicy.
  ignoreDisruptions: true

tenants:
  # An admission policy that lets only schedulers write what berth records on a pod. Without it, a restart trusts what a pod's owner has written.
  guardAnnotations: true
  # Adds PodGroups to Kubernetes' roles view, edit and admin.
  aggregateRoles: true
  # The groups that may read each Queue, such as {vision: [vision-team, "system:serviceaccounts:vision"]}.
  queueReaders: {}

gpuSharing:
  # Hold each shared GPU with a pod that reports its UUID. Without them a share is only accounting.
  reservations: true
  # Of those pods, where NVIDIA's runtime is not the nodes' default.
  runtimeClassName: ""
  # Gives pods that share a GPU their NVIDIA_VISIBLE_DEVICES, if the cluster serves MutatingAdmissionPolicy.
  admissionPolicy: true
  # That policy also gives them this RuntimeClass, if it exists and they name none. They need it under CDI.
  sharerRuntimeClassName: nvidia
  # The form of NVIDIA_VISIBLE_DEVICES: uuid, cdi, or auto to follow the GPU Operator's ClusterPolicy.
  deviceNames: auto

metrics:
  # A Prometheus that has the series of NVIDIA's DCGM exporter, for idle GPUs and measured watts.
  prometheusURL: ""
  dashboard:
    # A ConfigMap with a Grafana dashboard.
    enabled: false
    # For Grafana's sidecar to find it by.
    labels: {grafana_dashboard: "1"}
  serviceMonitor:
    # Needs the Prometheus Operator.
    enabled: false
    interval: 30s
    # For your Prometheus to select it by.
    labels: {}
  prometheusRule:
    # Needs the Prometheus Operator.
    enabled: false
    # For your Prometheus to select it by.
    labels: {}

placeholders:
  # Of the pods that hold room for backups.
  image: registry.k8s.io/pause:3.10

latency:
  # Read round trips from this Goldpinger.
  goldpingerURL: ""
  probe:
    # Measure them with `berth probe` on every node.
    enabled: false
    interval: 1m
    nodeSelector: {}
    tolerations: [{operator: Exists}]
    resources:
      requests: {cpu: 10m, memory: 64Mi}

# These place and size berth's own pods.
resources:
  requests: {cpu: 500m, memory: 512Mi}
# Defaults to a class of the chart's own, so that no workload preempts the scheduler.
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
