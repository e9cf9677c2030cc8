# Five nodes have one GPU each. Plain pods may use only soft (PreferNoSchedule); cordoned has not got its taint yet. A toleration
# must match the value too.
# expect: placed("plain-*") == 1 and nodes("plain-*") == ["soft"]
# expect: node("member") == "private"
# expect: reason("stranger") == "NoFit"
{apiVersion: v1, kind: Node, metadata: {name: private, labels: {kubernetes.io/hostname: private}}, spec: {taints: [{key: team, value: red, effect: NoSchedule}]}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: draining, labels: {kubernetes.io/hostname: draining}}, spec: {taints: [{key: team, value: blue, effect: NoExecute}]}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: cordoned, labels: {kubernetes.io/hostname: cordoned}}, spec: {unschedulable: true}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: down, labels: {kubernetes.io/hostname: down}}, spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'False'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: soft, labels: {kubernetes.io/hostname: soft}}, spec: {taints: [{key: spot, value: 'yes', effect: PreferNoSchedule}]}, status: {capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: plain-0, namespace: ml, uid: 4dcb6bb4-6517-5e71-9691-7b2f0808ba5b, creationTimestamp: '2026-01-01T11:55:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: plain-1, namespace: ml, uid: eb912922-bbd1-541b-a32a-06edee81dcef, creationTimestamp: '2026-01-01T11:55:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: plain-2, namespace: ml, uid: 85e0d655-bf15-5494-a7f7-5f838e220d08, creationTimestamp: '2026-01-01T11:55:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: plain-3, namespace: ml, uid: a9a78a89-a3fd-56d8-b7dd-c884514ce255, creationTimestamp: '2026-01-01T11:55:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: member, namespace: ml, uid: 71708be9-ba83-5c8c-a9c5-d35902c8b09f, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, nodeSelector: {kubernetes.io/hostname: private}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}], tolerations: [{key: team, operator: Equal, value: red}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: stranger, namespace: ml, uid: a41afe8f-a3f5-57fe-a2d1-fb50799c4a9d, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, nodeSelector: {kubernetes.io/hostname: draining}, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1', memory: 1Gi, nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}], tolerations: [{key: team, operator: Equal, value: red}]}, status: {phase: Pending}}
