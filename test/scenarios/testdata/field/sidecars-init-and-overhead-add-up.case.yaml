# Running: 2 + 1 + 0.5 = 3.5 CPUs. Starting: unpack 4 + the sidecar before it 1 = 5. The larger plus 0.25 overhead is 5.25, so
# exact takes one pod and short takes none.
# expect: placed() == 1 and nodes() == ["exact"]
# expect: pending() == 1
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: sandbox, overhead: {podFixed: {cpu: 250m}}}
---
{apiVersion: v1, kind: Node, metadata: {name: short, labels: {kubernetes.io/hostname: short}}, status: {capacity: {cpu: 5249m, memory: 64Gi, pods: '110'}, allocatable: {cpu: 5249m, memory: 64Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: exact, labels: {kubernetes.io/hostname: exact}}, status: {capacity: {cpu: 5250m, memory: 64Gi, pods: '110'}, allocatable: {cpu: 5250m, memory: 64Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: app-0, namespace: ml, uid: 05a26cdd-e776-5259-a958-c288a4ff71e3, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2', memory: 1Gi}}}], runtimeClassName: sandbox, overhead: {cpu: 250m}, initContainers: [{name: proxy, image: 'app:1', resources: {requests: {cpu: '1'}}, restartPolicy: Always}, {name: unpack, image: 'app:1', resources: {requests: {cpu: '4'}}}, {name: logs, image: 'app:1', resources: {requests: {cpu: 500m}}, restartPolicy: Always}]}, status: {phase: Pending}}
---
{apiVersion: v1, kind: Pod, metadata: {name: app-1, namespace: ml, uid: e38f879f-9a86-59d5-9ff0-f9764cf408f4, creationTimestamp: '2026-01-01T11:58:00Z'}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2', memory: 1Gi}}}], runtimeClassName: sandbox, overhead: {cpu: 250m}, initContainers: [{name: proxy, image: 'app:1', resources: {requests: {cpu: '1'}}, restartPolicy: Always}, {name: unpack, image: 'app:1', resources: {requests: {cpu: '4'}}}, {name: logs, image: 'app:1', resources: {requests: {cpu: 500m}}, restartPolicy: Always}]}, status: {phase: Pending}}
