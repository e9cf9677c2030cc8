# The cluster is empty. decode fits either rack, and fits r1 most tightly. prefill can use only r1. So decode takes r2.
# expect: node("prefill-0") == "a1" and nodes("decode-*") == ["b1"]
{apiVersion: berth.scheduler/v1alpha1, kind: Topology, metadata: {name: dc}, spec: {levels: [{nodeLabel: example.com/rack, alias: rack}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: a1, labels: {kubernetes.io/hostname: a1, example.com/rack: r1, nvidia.com/gpu.product: H100}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: b1, labels: {kubernetes.io/hostname: b1, example.com/rack: r2, nvidia.com/gpu.product: A100}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: PodGroup, metadata: {name: serve, namespace: ml}, spec: {subGroups: [{name: decode, minMember: 2, topologyConstraint: {topology: dc, requiredTopologyLevel: rack}}, {name: prefill, minMember: 1, topologyConstraint: {topology: dc, requiredTopologyLevel: rack}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: decode-0, namespace: ml, uid: uid-decode-0, creationTimestamp: '2026-01-01T11:59:00Z', labels: {berth.scheduler/subgroup-name: decode}, annotations: {pod-group-name: serve}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '2'}, limits: {nvidia.com/gpu: '2'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: decode-1, namespace: ml, uid: uid-decode-1, creationTimestamp: '2026-01-01T11:59:00Z', labels: {berth.scheduler/subgroup-name: decode}, annotations: {pod-group-name: serve}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '2'}, limits: {nvidia.com/gpu: '2'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: prefill-0, namespace: ml, uid: uid-prefill-0, creationTimestamp: '2026-01-01T11:59:00Z', labels: {berth.scheduler/subgroup-name: prefill}, annotations: {pod-group-name: serve}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}], nodeSelector: {nvidia.com/gpu.product: H100}}, status: {phase: Pending}}
