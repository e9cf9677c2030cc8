# Cases for `promtool test rules`, over the PrometheusRule of the release berth in berth-system.
evaluation_interval: 1m
tests:
  - name: a busy, healthy pair with a change of leader
    interval: 1m
    input_series:
      - {series: 'berth_leader{namespace="berth-system",job="berth",pod="a"}', values: 1x20 0x39}
      - {series: 'berth_leader{namespace="berth-system",job="berth",pod="b"}', values: 0x21 1x38}
      - {series: 'berth_last_cycle_timestamp_seconds{namespace="berth-system",job="berth"}', values: 0+60x60}
      - {series: 'berth_config_valid{namespace="berth-system",job="berth"}', values: 1x60}
      - {series: 'berth_half_bound_gangs{namespace="berth-system",job="berth"}', values: 1x10 0 1x10 0 1x10 0 1x10 0 1x12}
      - {series: 'berth_binds_total{namespace="berth-system",job="berth",result="bound"}', values: 0+100x60}
      - {series: 'berth_binds_total{namespace="berth-system",job="berth",result="refused"}', values: 0+1x60}
      - {series: 'berth_evictions_total{namespace="berth-system",job="berth",reason="Reclaim",result="refused"}', values: 0x40 1x19}
      - {series: 'berth_kubelet_refusals_total{namespace="berth-system",job="berth",reason="OutOfcpu"}', values: 0x40 1x19}
      - {series: 'berth_api_calls_total{namespace="berth-system",job="berth",code="200"}', values: 0+100x60}
      - {series: 'berth_api_calls_total{namespace="berth-system",job="berth",code="404"}', values: 0+100x60}
      - {series: 'berth_api_calls_total{namespace="berth-system",job="berth",code="500"}', values: 0+1x60}
      - {series: 'berth_write_backlog{namespace="berth-system",job="berth"}', values: 0x50 5000x9}
      - {series: 'berth_oldest_wait_seconds{namespace="berth-system",job="berth",queue="ml"}', values: 7200x60}
      - {series: 'berth_queue_allocated{namespace="berth-system",job="berth",queue="ml",resource="gpu"}', values: 8x60}
      - {series: 'berth_queue_fair_share{namespace="berth-system",job="berth",queue="ml",resource="gpu"}', values: 8x60}
      - {series: 'berth_pending_pods{namespace="berth-system",job="berth",queue="ml",reason="NoFit"}', values: 50x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 22m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 58m
        exp_samples: []
  - name: all that can go wrong with a leader
    interval: 1m
    input_series:
      - {series: 'berth_leader{namespace="berth-system",job="berth"}', values: 1x60}
      - {series: 'berth_last_cycle_timestamp_seconds{namespace="berth-system",job="berth"}', values: 0x60}
      - {series: 'berth_config_valid{namespace="berth-system",job="berth"}', values: 0x60}
      - {series: 'berth_half_bound_gangs{namespace="berth-system",job="berth"}', values: 1x60}
      - {series: 'berth_binds_total{namespace="berth-system",job="berth",result="bound"}', values: 0+10x60}
      - {series: 'berth_binds_total{namespace="berth-system",job="berth",result="refused"}', values: 0+10x60}
      - {series: 'berth_evictions_total{namespace="berth-system",job="berth",reason="Reclaim",result="refused"}', values: 0+1x60}
      - {series: 'berth_kubelet_refusals_total{namespace="berth-system",job="berth",reason="OutOfcpu"}', values: 0+1x60}
      - {series: 'berth_api_calls_total{namespace="berth-system",job="berth",code="200"}', values: 0+10x60}
      - {series: 'berth_api_calls_total{namespace="berth-system",job="berth",code="503"}', values: 0+10x60}
      - {series: 'berth_write_backlog{namespace="berth-system",job="berth"}', values: 5000x60}
      - {series: 'berth_unlistable_kinds{namespace="berth-system",job="berth"}', values: 5000x60}
      - {series: 'berth_oldest_wait_seconds{namespace="berth-system",job="berth",queue="ml"}', values: 7200x60}
      - {series: 'berth_queue_allocated{namespace="berth-system",job="berth",queue="ml",resource="gpu"}', values: 1x60}
      - {series: 'berth_queue_fair_share{namespace="berth-system",job="berth",queue="ml",resource="gpu"}', values: 8x60}
      - {series: 'berth_pending_pods{namespace="berth-system",job="berth",queue="ml",reason="NoQueue"}', values: 1x60}
      - {series: 'berth_queue_shielded{namespace="berth-system",job="berth",queue="ml",resource="gpu"}', values: 8x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 58m
        exp_samples:
          - {labels: '{alertname="BerthIsStuck"}', value: 1}
          - {labels: '{alertname="BerthConfigurationRefused"}', value: 1}
          - {labels: '{alertname="BerthGangHalfBound"}', value: 1}
          - {labels: '{alertname="BerthBindsFailing"}', value: 1}
          - {labels: '{alertname="BerthEvictionsRefused"}', value: 1}
          - {labels: '{alertname="BerthPodsRefusedByKubelets"}', value: 1}
          - {labels: '{alertname="BerthAPICallsFailing"}', value: 1}
          - {labels: '{alertname="BerthCannotListAKind"}', value: 1}
          - {labels: '{alertname="BerthWritesBehind"}', value: 1}
          - {labels: '{alertname="BerthQueueStarved"}', value: 1}
          - {labels: '{alertname="BerthBudgetShieldsBorrowedRoom"}', value: 1}
          - {labels: '{alertname="BerthPodsCannotBeScheduled"}', value: 1}
  - name: standbys alone, and then no replica at all
    interval: 1m
    input_series:
      - {series: 'berth_leader{namespace="berth-system",job="berth",pod="a"}', values: 0x10 stale}
      - {series: 'berth_leader{namespace="berth-system",job="berth",pod="b"}', values: 0x10 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="BerthHasNoLeader"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="BerthHasNoLeader"}', value: 1}
