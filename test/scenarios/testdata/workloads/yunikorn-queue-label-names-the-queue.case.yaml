# Two pods name the queue research with YuniKorn's label. YuniKorn's configuration and a Queue of that name both cap it at 4 GPUs, so one
# pod runs.
# expect: placed() == 1 and reason("b") == "OverLimit"
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: yunikorn-configs, namespace: yunikorn}, data: {queues.yaml: '{"partitions":[{"name":"default","queues":[{"name":"root","submitacl":"*","queues":[{"name":"research","resources":{"max":{"nvidia.com/gpu":"4"}}}]}]}]}'}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: research}, spec: {resources: {gpu: {quota: 0, limit: 4}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {yunikorn.apache.org/app-id: a, yunikorn.apache.org/queue: research}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {yunikorn.apache.org/app-id: b, yunikorn.apache.org/queue: research}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
