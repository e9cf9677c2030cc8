# old runs on a and new can only run on b; hub is the only backup for either. One node fails at a time, so hub holds
# the larger need in each resource: 3 GiB (old) and 1500m (new). The sum, 5 GiB, would not fit.
# expect: node("new") == "b" and backup("new") == "hub"
# expect: [(p["node"], p["memoryBytes"], p["cpuMillis"], p["covers"]) for p in plan["placeholders"]] == [("hub", (3 << 30), 1500, ["edge/new", "edge/old"])]
# expect: evicted() == 0
{apiVersion: v1, kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: b, labels: {kubernetes.io/hostname: b}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: hub, labels: {kubernetes.io/hostname: hub}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: a}, rttMs: {b: 16, hub: 8}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: b}, rttMs: {a: 16, hub: 8}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: hub}, rttMs: {a: 8, b: 8}}
---
{apiVersion: v1, kind: Pod, metadata: {name: old, namespace: edge, uid: uid-edge-old, creationTimestamp: '2026-01-01T09:00:00Z', labels: {delay_a: '10'}, annotations: {berth.scheduler/backup-node: hub}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: old, uid: uid-rs-old, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 3Gi}}}], nodeName: a}, status: {phase: Running, startTime: '2026-01-01T09:00:05Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: new, namespace: edge, uid: uid-edge-new, creationTimestamp: '2026-01-01T11:50:00Z', labels: {delay_b: '10'}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 1500m, memory: 2Gi}}}]}, status: {phase: Pending}}
