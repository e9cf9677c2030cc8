# Two workers that start together or not at all, in one rack.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: speech
  labels: {berth.scheduler/queue: speech}
  annotations:
    berth.scheduler/batch-min-member: "2"
    berth.scheduler/topology: datacentre
    berth.scheduler/topology-required-placement: rack
spec:
  parallelism: 2
  completions: 2
  # Without this rule every evicted pod counts as a failure, and the seventh ends the Job.
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]
  template:
    spec:
      schedulerName: berth
      restartPolicy: Never
      containers:
      - name: worker
        image: example.com/train:1
        resources:
          requests: {cpu: "64", memory: 512Gi}
          limits: {nvidia.com/gpu: "8"}
