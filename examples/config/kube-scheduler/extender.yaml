# For kube-scheduler --config, beside: berth extender --listen 127.0.0.1:8888 --kubeconfig FILE
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
extenders:
- urlPrefix: http://127.0.0.1:8888/scheduler
  filterVerb: predicates/safe-overload
  preemptVerb: preemption/safe-overload
  prioritizeVerb: priorities/safe-overload
  weight: 1
  nodeCacheCapable: true
  ignorable: true
- urlPrefix: http://127.0.0.1:8888/scheduler
  filterVerb: predicates/least-numa-nodes
  preemptVerb: preemption/least-numa-nodes
  prioritizeVerb: priorities/least-numa-nodes
  weight: 1
  nodeCacheCapable: true
  ignorable: true
