# 0.52 + 0.34 + 0.07 + 0.07 is exactly one GPU and 0.1 + 0.2 exactly the quota and limit of 0.3, though both overshoot in floating
# point. A further 0.01 does not fit.
# expect: placed("part-*") == 4 and all([gpus("part-%d" % i) == [0] for i in range(4)])
# expect: reason("crumb") == "NoFit"
# expect: node("second") == "n2"
# expect: evicted() == 0
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: 10}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: normal}, value: 50}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: build}, value: 100}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1, nvidia.com/gpu.memory: '40960', nvidia.com/gpu.count: '1'}}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2, nvidia.com/gpu.memory: '40960', nvidia.com/gpu.count: '1'}}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: small}, spec: {resources: {gpu: {quota: 0.3, limit: 0.3, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1, overQuotaWeight: 1}, memory: {quota: -1, limit: -1, overQuotaWeight: 1}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: part-0, namespace: ml, uid: 75e5db31-8ca7-57b3-affc-1a67d94205b3, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {gpu-fraction: '0.52'}}, spec: {schedulerName: berth, priorityClassName: normal, priority: 50, nodeSelector: {kubernetes.io/hostname: n1}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: part-1, namespace: ml, uid: 67a5988a-8df2-5d7e-bf30-a557624e5aeb, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {gpu-fraction: '0.34'}}, spec: {schedulerName: berth, priorityClassName: normal, priority: 50, nodeSelector: {kubernetes.io/hostname: n1}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: part-2, namespace: ml, uid: 4a7e99f0-ff45-51b4-acc1-04e056a16666, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {gpu-fraction: '0.07'}}, spec: {schedulerName: berth, priorityClassName: normal, priority: 50, nodeSelector: {kubernetes.io/hostname: n1}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: part-3, namespace: ml, uid: 398f3ab8-158a-5639-aa9a-57c18287e640, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {gpu-fraction: '0.07'}}, spec: {schedulerName: berth, priorityClassName: normal, priority: 50, nodeSelector: {kubernetes.io/hostname: n1}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: crumb, namespace: ml, uid: 47a6d00c-b295-522f-abf3-6a63d554a1e1, creationTimestamp: '2026-01-01T11:58:00Z', annotations: {gpu-fraction: '0.01'}}, spec: {schedulerName: berth, priorityClassName: low, priority: 10, nodeSelector: {kubernetes.io/hostname: n1}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: first, namespace: ml, uid: 105786f7-19b9-5377-8377-63f4b68b6214, creationTimestamp: '2026-01-01T10:00:00Z', labels: {kai.scheduler/queue: small}, annotations: {gpu-fraction: '0.1', berth.scheduler/gpus: '0'}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: first, uid: 2cbc052e-86fd-55b7-9200-b44ab66ae97a, controller: true}]}, spec: {schedulerName: berth, nodeName: n2, priorityClassName: build, priority: 100, nodeSelector: {kubernetes.io/hostname: n2}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}]}, status: {phase: Running, startTime: '2026-01-01T10:00:00Z', conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: second, namespace: ml, uid: b02a7b25-82af-5fbf-ae6a-aafa978ccae0, creationTimestamp: '2026-01-01T11:58:00Z', labels: {kai.scheduler/queue: small}, annotations: {gpu-fraction: '0.2'}}, spec: {schedulerName: berth, priorityClassName: build, priority: 100, nodeSelector: {kubernetes.io/hostname: n2}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi}}}]}, status: {phase: Pending}}
