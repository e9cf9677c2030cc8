# Two 2 GiB pods on a need 4 GiB held, whichever backups they have. With one moved to b or c, both share 2 GiB on the third node.
# A second move gains nothing.
# args: --reoptimize
# expect: evicted() == 1 and evicted_why("*") == ["Reoptimize"]
# expect: placeholder_mib() == 2048
# expect: sorted([moved_to("cam-*"), plan["placeholders"][0]["node"]]) == ["b", "c"]
{apiVersion: v1, kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a}}, status: {capacity: {cpu: '8', memory: 8Gi, pods: '110'}, allocatable: {cpu: '8', memory: 8Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: b, labels: {kubernetes.io/hostname: b}}, status: {capacity: {cpu: '8', memory: 8Gi, pods: '110'}, allocatable: {cpu: '8', memory: 8Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: c, labels: {kubernetes.io/hostname: c}}, status: {capacity: {cpu: '8', memory: 8Gi, pods: '110'}, allocatable: {cpu: '8', memory: 8Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: a}, rttMs: {b: 4, c: 4}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: b}, rttMs: {a: 4, c: 4}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: c}, rttMs: {a: 4, b: 4}}
---
{apiVersion: v1, kind: Pod, metadata: {name: cam-1, namespace: edge, uid: uid-edge-cam-1, creationTimestamp: '2026-01-01T09:00:00Z', labels: {delay_a: '10'}, annotations: {berth.scheduler/backup-node: b}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cam, uid: uid-rs-cam, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 2Gi}}}], nodeName: a}, status: {phase: Running, startTime: '2026-01-01T09:00:05Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: cam-2, namespace: edge, uid: uid-edge-cam-2, creationTimestamp: '2026-01-01T09:00:00Z', labels: {delay_a: '10'}, annotations: {berth.scheduler/backup-node: b}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cam, uid: uid-rs-cam, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 2Gi}}}], nodeName: a}, status: {phase: Running, startTime: '2026-01-01T09:00:05Z'}}
