# Only solo is within 5 ms of solo. alone has no backup there and waits; opted-out needs none. heavy would fit on far but for its bound.
# An unknown origin is Latency too, and a bound that is no number is InvalidRequest. None of them stops the plan.
# expect: reason("alone") == "NoBackup"
# expect: node("opted-out") == "solo" and backup("opted-out") == None
# expect: reason("heavy") == "Latency" and reason("orphan") == "Latency"
# expect: reason("garbled") == "InvalidRequest"
# expect: plan["placeholders"] == []
{apiVersion: v1, kind: Node, metadata: {name: solo, labels: {kubernetes.io/hostname: solo}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: far, labels: {kubernetes.io/hostname: far}}, status: {capacity: {cpu: '8', memory: 32Gi, pods: '110'}, allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: farther, labels: {kubernetes.io/hostname: farther}}, status: {capacity: {cpu: '8', memory: 32Gi, pods: '110'}, allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: solo}, rttMs: {far: 50, farther: 50}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: far}, rttMs: {solo: 50, farther: 50}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: farther}, rttMs: {solo: 50, far: 50}}
---
{apiVersion: v1, kind: Pod, metadata: {name: alone, namespace: edge, uid: uid-edge-alone, creationTimestamp: '2026-01-01T11:50:00Z', labels: {delay_solo: '5'}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 1Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: opted-out, namespace: edge, uid: uid-edge-opted-out, creationTimestamp: '2026-01-01T11:50:00Z', labels: {delay_solo: '5'}, annotations: {berth.scheduler/backup: 'false'}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 1Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: heavy, namespace: edge, uid: uid-edge-heavy, creationTimestamp: '2026-01-01T11:50:00Z', labels: {delay_solo: '5'}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 8Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: orphan, namespace: edge, uid: uid-edge-orphan, creationTimestamp: '2026-01-01T11:50:00Z', labels: {delay_nowhere: '500'}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 1Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: garbled, namespace: edge, uid: uid-edge-garbled, creationTimestamp: '2026-01-01T11:50:00Z', labels: {delay_solo: fast}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 1Gi}}}]}, status: {phase: Pending}}
