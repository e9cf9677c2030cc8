# api is older but names db as its origin, so db goes first: only a holds its 8 GiB, and is then full.
# Within 5 ms of a are b and c. gate and d are near the origin of db, not near db.
# expect: node("db") == "a"
# expect: pair("api") == ["b", "c"]
# expect: placeholder_mib() == 1024
{apiVersion: v1, kind: Node, metadata: {name: gate, labels: {kubernetes.io/hostname: gate}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a}}, status: {capacity: {cpu: '8', memory: 8Gi, pods: '110'}, allocatable: {cpu: '8', memory: 8Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: b, labels: {kubernetes.io/hostname: b}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: c, labels: {kubernetes.io/hostname: c}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: d, labels: {kubernetes.io/hostname: d}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: gate}, rttMs: {a: 9, b: 13, c: 13, d: 2}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: a}, rttMs: {gate: 9, b: 4, c: 4, d: 11}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: b}, rttMs: {gate: 13, a: 4, c: 7, d: 13}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: c}, rttMs: {gate: 13, a: 4, b: 7, d: 13}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: d}, rttMs: {gate: 2, a: 11, b: 13, c: 13}}
---
{apiVersion: v1, kind: Pod, metadata: {name: api, namespace: edge, uid: uid-edge-api, creationTimestamp: '2026-01-01T11:40:00Z', labels: {delay_db: '5'}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 1Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: edge, uid: uid-edge-db, creationTimestamp: '2026-01-01T11:50:00Z', labels: {delay_gate: '10'}, annotations: {berth.scheduler/backup: 'false'}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 8Gi}}}]}, status: {phase: Pending}}
