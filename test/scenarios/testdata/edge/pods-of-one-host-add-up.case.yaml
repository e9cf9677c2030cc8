# Pods on a fail together, so their needs add. hub has 3 GiB and already holds 2 for old.
# big would need 4 GiB of hub as its host or as its backup, and waits. small brings the placeholder to exactly 3 GiB or runs beside it;
# either way 3 GiB are held in all.
# expect: reason("big") == "NoBackup"
# expect: pair("small") == ["a", "hub"]
# expect: placeholder_mib() == 3072
# expect: evicted() == 0
{apiVersion: v1, kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a}}, status: {capacity: {cpu: '8', memory: 8Gi, pods: '110'}, allocatable: {cpu: '8', memory: 8Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: hub, labels: {kubernetes.io/hostname: hub}}, status: {capacity: {cpu: '8', memory: 3Gi, pods: '110'}, allocatable: {cpu: '8', memory: 3Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: far, labels: {kubernetes.io/hostname: far}}, status: {capacity: {cpu: '8', memory: 16Gi, pods: '110'}, allocatable: {cpu: '8', memory: 16Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: a}, rttMs: {hub: 4, far: 60}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: hub}, rttMs: {a: 4, far: 60}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: far}, rttMs: {a: 60, hub: 60}}
---
{apiVersion: v1, kind: Pod, metadata: {name: old, namespace: edge, uid: uid-edge-old, creationTimestamp: '2026-01-01T09:00:00Z', labels: {delay_a: '10'}, annotations: {berth.scheduler/backup-node: hub}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: old, uid: uid-rs-old, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 2Gi}}}], nodeName: a}, status: {phase: Running, startTime: '2026-01-01T09:00:05Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: big, namespace: edge, uid: uid-edge-big, creationTimestamp: '2026-01-01T11:40:00Z', labels: {delay_a: '10'}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 2Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: small, namespace: edge, uid: uid-edge-small, creationTimestamp: '2026-01-01T11:50:00Z', labels: {delay_a: '10'}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 1Gi}}}]}, status: {phase: Pending}}
