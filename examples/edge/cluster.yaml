# Four gateways near a factory, and a node in the cloud.
apiVersion: v1
kind: Node
metadata: {name: gate-1}
status:
  allocatable: {cpu: "4", memory: 4Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: gate-2}
status:
  allocatable: {cpu: "4", memory: 4Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: gate-3}
status:
  allocatable: {cpu: "4", memory: 4Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: gate-4}
status:
  allocatable: {cpu: "4", memory: 4Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: cloud-1, labels: {kubernetes.io/role: cloud}}
status:
  allocatable: {cpu: "32", memory: 128Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
# An origin need not be a node.
apiVersion: berth.scheduler/v1alpha1
kind: NodeLatency
metadata: {name: factory}
rttMs: {gate-1: 2, gate-2: 3, gate-3: 6, gate-4: 9, cloud-1: 48}
---
# These two run on different hosts, so they share the 2 GiB held on gate-3.
apiVersion: v1
kind: Pod
metadata:
  name: camera-1
  namespace: plant
  labels: {delay_factory: "10"}
  annotations: {berth.scheduler/backup-node: gate-3}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: camera, uid: camera, controller: true}]
spec:
  schedulerName: berth
  nodeName: gate-1
  containers: [{name: main, image: camera, resources: {requests: {cpu: 500m, memory: 2Gi}}}]
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata:
  name: camera-2
  namespace: plant
  labels: {delay_factory: "10"}
  annotations: {berth.scheduler/backup-node: gate-3}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: camera, uid: camera, controller: true}]
spec:
  schedulerName: berth
  nodeName: gate-2
  containers: [{name: main, image: camera, resources: {requests: {cpu: 500m, memory: 2Gi}}}]
status: {phase: Running}
---
# This one waits, and can share that room too.
apiVersion: v1
kind: Pod
metadata: {name: detector, namespace: plant, labels: {delay_factory: "10"}}
spec:
  schedulerName: berth
  containers: [{name: main, image: detector, resources: {requests: {cpu: 500m, memory: 2Gi}}}]
---
# This one has no bound, so it goes to the cloud.
apiVersion: v1
kind: Pod
metadata: {name: reports, namespace: plant}
spec:
  schedulerName: berth
  containers: [{name: main, image: reports, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
