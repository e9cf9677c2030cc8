# Notebooks on a quarter of a GPU each. At priority 100 nobody may evict them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notebook
  namespace: vision
  labels: {berth.scheduler/queue: vision, priorityClassName: build}
spec:
  replicas: 8
  selector:
    matchLabels: {app: notebook}
  template:
    metadata:
      labels: {app: notebook}
      annotations: {gpu-fraction: "0.25"}
    spec:
      schedulerName: berth
      containers:
      - name: notebook
        image: example.com/notebook:1
        # The chart's admission policy adds this, on clusters that have such policies.
        env:
        - name: NVIDIA_VISIBLE_DEVICES
          valueFrom:
            fieldRef: {fieldPath: "metadata.annotations['berth.scheduler/visible-devices']"}
        resources:
          requests: {cpu: "2", memory: 16Gi}
---
# A sweep that takes whatever GPUs it can get, and gives them back one by one.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sweep
  namespace: vision
  labels: {berth.scheduler/queue: vision, priorityClassName: train}
spec:
  replicas: 36
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: sweep}
  template:
    metadata:
      labels: {app: sweep}
    spec:
      schedulerName: berth
      containers:
      - name: trial
        image: example.com/trial:1
        resources:
          requests: {cpu: "8", memory: 64Gi}
          limits: {nvidia.com/gpu: "1"}
