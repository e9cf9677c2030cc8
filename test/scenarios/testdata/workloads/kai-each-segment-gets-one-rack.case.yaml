# Workers form segments of two by their index, and each segment needs one rack. The racks have 1, 2 and 2 nodes, so the first stays empty.
# expect: placed() == 4
# expect: len({n[:2]: 1 for n in nodes("train-worker-[01]")}) == 1 and len({n[:2]: 1 for n in nodes("train-worker-[23]")}) == 1
{apiVersion: kai.scheduler/v1alpha1, kind: Topology, metadata: {name: dc}, spec: {levels: [{nodeLabel: example.com/rack}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r1-a, labels: {example.com/rack: r1}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r2-a, labels: {example.com/rack: r2}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r2-b, labels: {example.com/rack: r2}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r3-a, labels: {example.com/rack: r3}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: r3-b, labels: {example.com/rack: r3}}, status: {allocatable: {cpu: '64', memory: 512Gi, pods: '110', nvidia.com/gpu: '4'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: train, namespace: ml, uid: 6bbc4cc1}, spec: {pytorchReplicaSpecs: {Worker: {replicas: 4, template: {metadata: {annotations: {kai.scheduler/topology: dc, kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: example.com/rack}}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-0, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {training.kubeflow.org/job-name: train, training.kubeflow.org/replica-type: worker, training.kubeflow.org/replica-index: '0'}, annotations: {kai.scheduler/topology: dc, kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: example.com/rack}, ownerReferences: [{apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: train, uid: 6bbc4cc1, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-1, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {training.kubeflow.org/job-name: train, training.kubeflow.org/replica-type: worker, training.kubeflow.org/replica-index: '1'}, annotations: {kai.scheduler/topology: dc, kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: example.com/rack}, ownerReferences: [{apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: train, uid: 6bbc4cc1, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-2, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {training.kubeflow.org/job-name: train, training.kubeflow.org/replica-type: worker, training.kubeflow.org/replica-index: '2'}, annotations: {kai.scheduler/topology: dc, kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: example.com/rack}, ownerReferences: [{apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: train, uid: 6bbc4cc1, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train-worker-3, namespace: ml, creationTimestamp: '2026-01-01T11:58:00Z', labels: {training.kubeflow.org/job-name: train, training.kubeflow.org/replica-type: worker, training.kubeflow.org/replica-index: '3'}, annotations: {kai.scheduler/topology: dc, kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: example.com/rack}, ownerReferences: [{apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: train, uid: 6bbc4cc1, controller: true}]}, spec: {schedulerName: berth, containers: [{name: main, image: 'app:1', resources: {limits: {nvidia.com/gpu: '4'}}}]}}
