# For berth-kube-scheduler --config. It serves pods with schedulerName: berth-kube-scheduler.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {resourceName: berth-kube-scheduler}
profiles:
- schedulerName: berth-kube-scheduler
  plugins:
    multiPoint:
      enabled:
      - {name: LeastNUMANodes, weight: 5}
      - {name: SafeOverload, weight: 2}
      - {name: PowerAware, weight: 2}
  pluginConfig:
  - name: SafeOverload
    args: {percentile: 5, source: metrics-api}
  - name: PowerAware
    args: {scaling: Range, lookAhead: true}
