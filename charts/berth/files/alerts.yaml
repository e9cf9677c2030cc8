# Prometheus can load this file as it is, if it scrapes berth under the job "berth".
groups:
  - name: berth
    rules:
      - alert: BerthHasNoLeader
        expr: max by (namespace, job) (berth_leader{job="berth"}) == 0 or absent(berth_leader{job="berth"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No replica of berth leads, so its pods are not scheduled.
          description: Read /readyz and the logs of its pods, and look at its Lease.
      - alert: BerthIsStuck
        expr: time() - berth_last_cycle_timestamp_seconds{job="berth"} > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The leader has finished no cycle for minutes.
          description: Send it SIGQUIT, which logs where it is stuck and lets a standby take over.
      - alert: BerthConfigurationRefused
        expr: min by (namespace, job) (berth_config_valid{job="berth"}) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: berth runs on its old configuration, and would fail to start with the new one.
          description: Its log names the field. Correct it, or roll the release back.
      - alert: BerthGangHalfBound
        expr: min_over_time(berth_half_bound_gangs{job="berth"}[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Gangs run below their minimum, and hold room that they cannot use.
          description: Look for denied binds, and for budgets that keep the rest from being evicted.
      - alert: BerthBindsFailing
        expr: >-
          sum by (namespace, job) (rate(berth_binds_total{job="berth",result=~"refused|unknown"}[10m]))
          / sum by (namespace, job) (rate(berth_binds_total{job="berth"}[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of binds are refused or get no answer.
          description: Pods with the reason SchedulerError carry the answer, often a webhook's.
      - alert: BerthEvictionsRefused
        expr: sum by (namespace, job) (increase(berth_evictions_total{job="berth",result="refused"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps refusing evictions.
          description: Look for pods that two disruption budgets select, and for webhooks.
      - alert: BerthPodsRefusedByKubelets
        expr: sum by (namespace, job, reason) (increase(berth_kubelet_refusals_total{job="berth"}[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: Kubelets refuse pods that berth bound.
          description: Another scheduler may be filling the same nodes. Give berth a pool of its own.
      - alert: BerthAPICallsFailing
        expr: >-
          sum by (namespace, job) (rate(berth_api_calls_total{job="berth",code=~"none|401|403|429|5.."}[10m]))
          / sum by (namespace, job) (rate(berth_api_calls_total{job="berth"}[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of berth's calls to the API server fail.
          description: The label code of berth_api_calls_total says how. 403 is a rule that its role lacks.
      - alert: BerthCannotListAKind
        expr: berth_unlistable_kinds{job="berth"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API server fails to list a kind that berth reads, so the pods that depend on it wait.
          description: berth's log names the kind. The usual cause is a conversion webhook that does not answer.
      - alert: BerthWritesBehind
        expr: berth_write_backlog{job="berth"} > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Status and events are written late, so autoscalers learn late of waiting pods.
          description: Raise --kube-api-qps, or see whether the API server is slow.
      - alert: BerthQueueStarved
        expr: >-
          berth_oldest_wait_seconds{job="berth"} > 3600 and on (namespace, job, queue)
          berth_queue_allocated{job="berth",resource="gpu"} < 0.5 * berth_queue_fair_share{job="berth",resource="gpu"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A queue has waited over an hour with less than half its share of GPUs.
          description: berth queues says what holds its gangs back.
      - alert: BerthBudgetShieldsBorrowedRoom
        expr: berth_queue_shielded{job="berth"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A disruption budget keeps a queue from giving back what it has borrowed, so others may be denied their quota.
          description: Ask the queue's team to loosen its PodDisruptionBudgets, or to run fewer pods. The queue borrows nothing more meanwhile.
      - alert: BerthPodsCannotBeScheduled
        expr: sum by (namespace, job, queue, reason) (berth_pending_pods{job="berth",reason=~"InvalidRequest|NoQueue"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Pods wait for a mistake to be corrected, not for room.
          description: Their PodScheduled condition names it.
