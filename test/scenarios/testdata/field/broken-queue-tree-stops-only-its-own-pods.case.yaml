# A queue that is its own parent, a leaf under a loop, a leaf whose parent is gone and a queue that does not exist each stop only
# their own pods. The sound queue is served.
# expect: node("good") == "n1"
# expect: all([reason(p) == "NoQueue" for p in ["in-mirror", "in-leaf", "in-orphan", "in-nowhere"]])
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '8'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: mirror}, spec: {parentQueue: mirror, resources: {gpu: {quota: 1, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: ping}, spec: {parentQueue: pong, resources: {gpu: {quota: 1, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: pong}, spec: {parentQueue: ping, resources: {gpu: {quota: 1, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: leaf}, spec: {parentQueue: ping, resources: {gpu: {quota: 1, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: orphan}, spec: {parentQueue: deleted, resources: {gpu: {quota: 1, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: sound}, spec: {resources: {gpu: {quota: 1, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: in-mirror, namespace: ml, uid: b1903492-969f-5ec4-b57b-17eeeccb0d1d, creationTimestamp: '2026-01-01T11:55:00Z', labels: {kai.scheduler/queue: mirror}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: in-leaf, namespace: ml, uid: 4dedae9c-35eb-5cad-bdc6-3ce31970cfc2, creationTimestamp: '2026-01-01T11:55:00Z', labels: {kai.scheduler/queue: leaf}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: in-orphan, namespace: ml, uid: 9357d44c-6fd1-55d0-a337-28751fc13015, creationTimestamp: '2026-01-01T11:55:00Z', labels: {kai.scheduler/queue: orphan}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: in-nowhere, namespace: ml, uid: 9c6f3537-92bb-55e6-bf95-7fdabd02925c, creationTimestamp: '2026-01-01T11:55:00Z', labels: {kai.scheduler/queue: nowhere}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: good, namespace: ml, uid: 82c24844-a72f-5f8c-95a8-4d74240111ee, creationTimestamp: '2026-01-01T11:58:00Z', labels: {kai.scheduler/queue: sound}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
