# Queue a may use only the pool research, which holds two of its three pods. The third waits although prod has room, and b is not confined.
# expect: placed("a-*") == 2 and nodes("a-*") == ["research"] and pending("a-*") == 1
# expect: node("b") == "prod"
{apiVersion: v1, kind: Node, metadata: {name: prod, labels: {cloud.google.com/gke-nodepool: prod}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '8'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: research, labels: {cloud.google.com/gke-nodepool: research}}, status: {capacity: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: a}, spec: {nodeSelector: {matchLabels: {cloud.google.com/gke-nodepool: research}}, resources: {gpu: {quota: 4}}}}
---
{apiVersion: berth.scheduler/v1alpha1, kind: Queue, metadata: {name: b}, spec: {resources: {gpu: {quota: 6}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: ml}, spec: {replicas: 3, selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a, berth.scheduler/queue: a}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {nvidia.com/gpu: '2'}}}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b, namespace: ml, creationTimestamp: '2026-01-01T11:55:00Z', labels: {berth.scheduler/queue: b}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}, limits: {nvidia.com/gpu: '6'}}}]}}
