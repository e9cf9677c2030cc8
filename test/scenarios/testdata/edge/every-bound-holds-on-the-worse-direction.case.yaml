# west is near only w, east only e. skew is 3 ms from w one way and 30 the other. blind has no time to e. mid is near both.
# half is measured in one direction only, which is enough. The origins w and e are 18 ms apart, so each misses the other bound.
# explain: edge/relay
# expect: pair("relay") == ["half", "mid"]
# expect: not any([fits(n) for n in ["w", "e", "west", "east", "skew", "blind"]])
{apiVersion: v1, kind: Node, metadata: {name: w, labels: {kubernetes.io/hostname: w}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: e, labels: {kubernetes.io/hostname: e}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: west, labels: {kubernetes.io/hostname: west}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: east, labels: {kubernetes.io/hostname: east}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: skew, labels: {kubernetes.io/hostname: skew}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: blind, labels: {kubernetes.io/hostname: blind}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: mid, labels: {kubernetes.io/hostname: mid}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: half, labels: {kubernetes.io/hostname: half}}, status: {capacity: {cpu: '8', memory: 4Gi, pods: '110'}, allocatable: {cpu: '8', memory: 4Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: w}, rttMs: {e: 18, west: 2, east: 20, skew: 3, blind: 3, mid: 9}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: e}, rttMs: {w: 18, west: 20, east: 2, skew: 3, mid: 9}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: skew}, rttMs: {w: 30, e: 3}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: mid}, rttMs: {w: 9, e: 9}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: NodeLatency, metadata: {name: half}, rttMs: {w: 9.5, e: 9.5}}
---
{apiVersion: v1, kind: Pod, metadata: {name: relay, namespace: edge, uid: uid-edge-relay, creationTimestamp: '2026-01-01T11:50:00Z', labels: {delay_w: '10', delay_e: '10'}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 500m, memory: 1Gi}}}]}, status: {phase: Pending}}
