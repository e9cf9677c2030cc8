apiVersion: berth.scheduler/v1alpha1
kind: Configuration
policies:
- {name: Deadline, args: {safeMinutes: 30}}
