# The queues give only GPU quotas, and CPU-only pods of a fill the node. One of them makes way for b's pod, which is within its quota.
# expect: node("b") == "n1" and waits("b")
# expect: evicted() == 1 and evicted_why("a-*") == ["Reclaim"]
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {capacity: {cpu: '16', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '16', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {resources: {gpu: {quota: 2}}}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: b}, spec: {resources: {gpu: {quota: 2}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-0, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-1, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-2, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-3, namespace: ml, creationTimestamp: '2026-01-01T10:00:00Z', labels: {berth.scheduler/queue: a}}, spec: {schedulerName: berth, nodeName: n1, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '4'}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z'}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b, namespace: ml, creationTimestamp: '2026-01-01T11:55:00Z', labels: {berth.scheduler/queue: b}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '4'}, limits: {nvidia.com/gpu: '2'}}}]}}
