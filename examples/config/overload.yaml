# Use with --config. Both profiles share one collector, as their sources are alike.
apiVersion: berth.scheduler/v1alpha1
kind: Configuration
profiles:
- name: default
  policies:
  - name: SafeOverload
    args: {percentile: 5, source: prometheus, prometheusURL: "http://prometheus.monitoring:9090"}
- name: batch
  policies:
  - name: SafeOverload
    weight: 0 # It still filters.
    args: {percentile: 30, source: prometheus, prometheusURL: "http://prometheus.monitoring:9090"}
  - {name: Pack}
