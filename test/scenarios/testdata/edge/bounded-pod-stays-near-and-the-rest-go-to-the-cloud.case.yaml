# Within 10 ms of gate are gate (too small), near and rim (exactly 10), so those two are host and backup. past is 10.4 ms away.
# report has no bound, so it takes the cloud node although it would pack better at the edge.
# explain: edge/cam
# expect: pair("cam") == ["near", "rim"]
# expect: placeholder_mib() == 1024 and placeholder_mib(backup("cam")) == 1024
# expect: not fits("past") and not fits("cloud")
# expect: node("report") == "cloud" and backup("report") == None
{apiVersion: v1, kind: Node, metadata: {name: gate, labels: {kubernetes.io/hostname: gate}}, status: {capacity: {cpu: '8', memory: 512Mi, pods: '110'}, allocatable: {cpu: '8', memory: 512Mi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: near, labels: {kubernetes.io/hostname: near}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: rim, labels: {kubernetes.io/hostname: rim}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: past, labels: {kubernetes.io/hostname: past}}, status: {capacity: {cpu: '8', memory: 2Gi, pods: '110'}, allocatable: {cpu: '8', memory: 2Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: cloud, labels: {kubernetes.io/hostname: cloud, kubernetes.io/role: cloud}}, status: {capacity: {cpu: '32', memory: 64Gi, pods: '110'}, allocatable: {cpu: '32', memory: 64Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: gate}, rttMs: {near: 2, rim: 10, past: 10.4, cloud: 45}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: near}, rttMs: {gate: 2, rim: 12, past: 11, cloud: 45}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: rim}, rttMs: {gate: 10, near: 12, past: 1, cloud: 45}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: past}, rttMs: {gate: 10.4, near: 11, rim: 1, cloud: 45}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: cloud}, rttMs: {gate: 45, near: 45, rim: 45, past: 45}}
---
{apiVersion: v1, kind: Pod, metadata: {name: cam, namespace: edge, uid: uid-edge-cam, creationTimestamp: '2026-01-01T11:50:00Z', labels: {delay_gate: '10'}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 1Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: report, namespace: edge, uid: uid-edge-report, creationTimestamp: '2026-01-01T11:50:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 1Gi}}}]}, status: {phase: Pending}}
