# Each node must take one worker (12 CPUs, 32Gi). Beside it the launcher (8 CPUs, 8Gi) fits only on n2: n1 lacks the CPU, n3 the
# memory. Placing the launcher first on the fullest or emptiest node fails the gang.
# expect: placed() == 4 and node("launcher") == "n2"
# expect: nodes("worker-*") == ["n1", "n2", "n3"]
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: normal}, value: 50}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}, status: {capacity: {cpu: '16', memory: 128Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '16', memory: 128Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}, status: {capacity: {cpu: '24', memory: 48Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '24', memory: 48Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}, status: {capacity: {cpu: '64', memory: 36Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 36Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: team}, spec: {resources: {gpu: {quota: 12, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: scheduling.run.ai/v2alpha2, kind: PodGroup, metadata: {name: train, namespace: ml, creationTimestamp: '2026-01-01T11:57:00Z'}, spec: {minMember: 4, queue: team, priorityClassName: normal}}
---
{apiVersion: v1, kind: Pod, metadata: {name: launcher, namespace: ml, uid: 578e7429-1a0c-504c-9199-639d529ae3a0, creationTimestamp: '2026-01-01T11:57:00Z', labels: {training.kubeflow.org/job-role: launcher}, annotations: {pod-group-name: train}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: eddbb382-cb7d-56ca-a4e9-a516b08dcf4a, controller: true}]}, spec: {schedulerName: berth, priorityClassName: normal, priority: 50, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '8', memory: 8Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: worker-0, namespace: ml, uid: 9a585513-74c9-5ea1-b092-23b8f7af3dc9, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {pod-group-name: train}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: eddbb382-cb7d-56ca-a4e9-a516b08dcf4a, controller: true}]}, spec: {schedulerName: berth, priorityClassName: normal, priority: 50, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '12', memory: 32Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: worker-1, namespace: ml, uid: 44708a2f-387b-574a-a8d0-f24a45fcfae3, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {pod-group-name: train}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: eddbb382-cb7d-56ca-a4e9-a516b08dcf4a, controller: true}]}, spec: {schedulerName: berth, priorityClassName: normal, priority: 50, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '12', memory: 32Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: worker-2, namespace: ml, uid: 2f7f872b-fae7-5439-956d-f6ee827ea264, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {pod-group-name: train}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: eddbb382-cb7d-56ca-a4e9-a516b08dcf4a, controller: true}]}, spec: {schedulerName: berth, priorityClassName: normal, priority: 50, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '12', memory: 32Gi, nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}}]}, status: {phase: Pending}}
