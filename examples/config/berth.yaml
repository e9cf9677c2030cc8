# Use with --config. A pod picks a profile by its label berth.scheduler/profile.
apiVersion: berth.scheduler/v1alpha1
kind: Configuration
batch:
  reservationAfter: 5m
  reclaimMinRuntime: 10m
  usageHalfLife: 24h
profiles:
- name: default
  policies:
  - {name: Pack}
- name: serving
  policies:
  - {name: Spread, weight: 3}
  - {name: Pack, weight: 1}
