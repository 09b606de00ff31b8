# For `promtool test rules`. Each case lists every alert that fires.
rule_files: [../../deploy/chart/files/alerts.yaml]
tests:
  - name: a healthy installation that is busy
    interval: 1m
    input_series:
      - {series: podfit_vpa_pods_omitted, values: 0+0x90}
      - {series: temporal_worker_task_slots_available, values: 12+0x90}
      - {series: podfit_temporal_up, values: 1+0x85 0 0 0 0 0}
      - {series: 'podfit_watch_healthy{resource="pods"}', values: 1+0x90}
      - {series: 'podfit_vpa_pods{reason="OnTarget"}', values: 3+0x90}
      - {series: 'podfit_vpa_pods{reason="PodDisruptionBudget"}', values: 9+0x19 8+0x19 7+0x19 6+0x19 5+0x19}
      - {series: 'podfit_vpa_pods{reason="Resize"}', values: 900-5x90}
      - {series: 'podfit_vpa_pods{reason="Paused"}', values: 3+0x90}
      - {series: 'podfit_vpa_pods{reason="RaisedAfterOOM"}', values: 3+0x90}
      - {series: 'podfit_vpa_pods{reason="OOMKilled"}', values: _x88 1 1 1}
      - {series: 'podfit_resizes_total{reason="Conflict"}', values: 0+5x90}
      - {series: 'podfit_step_duration_seconds_count{step="list_pods",outcome="ok"}', values: 0+10x90}
      - {series: 'podfit_step_duration_seconds_count{step="list_pods",outcome="transient"}', values: 0+1x90}
      - {series: 'podfit_event_to_resize_seconds_bucket{le="1"}', values: 0+10x90}
      - {series: 'podfit_event_to_resize_seconds_bucket{le="+Inf"}', values: 0+10x90}
    promql_expr_test:
      - &firing
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: []

  - name: an outage of Temporal is one alert
    interval: 1m
    input_series:
      - {series: podfit_vpa_pods_omitted, values: 0+0x90}
      - {series: temporal_worker_task_slots_available, values: 12+0x90}
      - {series: 'podfit_temporal_up{instance="a"}', values: 0+0x90}
      - {series: 'podfit_ready{instance="a"}', values: 0+0x90}
    promql_expr_test:
      - <<: *firing
        exp_samples:
          - {labels: '{alertname="PodfitTemporalUnreachable"}', value: 1}

  - name: every other fault
    interval: 1m
    input_series:
      - {series: podfit_ready, values: 0+0x90}
      - {series: 'podfit_watch_healthy{resource="pods"}', values: 0+0x90}
      - {series: 'podfit_vpa_pods{reason="InvalidTarget"}', values: 3+0x90}
      - {series: 'podfit_vpa_pods{reason="RolledBack"}', values: _x60 3+0x30}
      - {series: 'podfit_vpa_pods{reason="OOMKilled"}', values: 3+0x90}
      - {series: 'podfit_vpa_pods{reason="Leaking"}', values: 1+0x90}
      - {series: 'podfit_vpa_pods{reason="PodDisruptionBudget"}', values: 3+0x90}
      - {series: 'podfit_resizes_total{reason="Forbidden"}', values: 0+1x90}
      - {series: 'podfit_step_duration_seconds_count{step="list_pods",outcome="error"}', values: 0+1x90}
      - {series: 'podfit_event_to_resize_seconds_bucket{le="60"}', values: 0+0x90}
      - {series: 'podfit_event_to_resize_seconds_bucket{le="300"}', values: 0+10x90}
      - {series: 'podfit_event_to_resize_seconds_bucket{le="+Inf"}', values: 0+10x90}
      - {series: 'temporal_workflow_task_execution_failed_total{workflow_type="SyncVpa"}', values: 0+1x90}
    promql_expr_test:
      - <<: *firing
        exp_samples:
          - {labels: '{alertname="PodfitBridgeAbsent"}', value: 1}
          - {labels: '{alertname="PodfitWorkersAbsent"}', value: 1}
          - {labels: '{alertname="PodfitNotReady"}', value: 1}
          - {labels: '{alertname="PodfitWatchBroken"}', value: 1}
          - {labels: '{alertname="PodfitStepsFailing"}', value: 1}
          - {labels: '{alertname="PodfitResizesRefused"}', value: 1}
          - {labels: '{alertname="PodfitResizesSlow"}', value: 1}
          - {labels: '{alertname="PodfitWorkflowTasksFailing"}', value: 1}
          - {labels: '{alertname="PodfitPodsStuck"}', value: 1}
          - {labels: '{alertname="PodfitRolledBack"}', value: 1}
          - {labels: '{alertname="PodfitOOMLoop"}', value: 1}
          - {labels: '{alertname="PodfitLeaking"}', value: 1}
          - {labels: '{alertname="PodfitBlocked"}', value: 1}

  - name: a rollback is news for an hour, and not again when the bridge restarts
    interval: 1m
    input_series:
      - {series: podfit_vpa_pods_omitted, values: 0+0x240}
      - {series: temporal_worker_task_slots_available, values: 12+0x240}
      - {series: 'podfit_vpa_pods{vpa_name="web",reason="RolledBack",instance="a"}', values: _x10 3+0x89 stale}
      - {series: 'podfit_vpa_pods{vpa_name="web",reason="RolledBack",instance="b"}', values: _x105 3+0x135}
    promql_expr_test:
      - {<<: *firing, eval_time: 11m, exp_samples: &news [{labels: '{alertname="PodfitRolledBack"}', value: 1}]}
      - {<<: *firing, eval_time: 69m, exp_samples: *news}
      - {<<: *firing, eval_time: 71m}
      - {<<: *firing, eval_time: 106m}
      - {<<: *firing, eval_time: 163m}
      - {<<: *firing, eval_time: 240m}

  - name: a recommender that cannot read usage or cannot lead fires, and one that waits for history does not
    interval: 1m
    input_series:
      - {series: podfit_vpa_pods_omitted, values: 0+0x90}
      - {series: temporal_worker_task_slots_available, values: 12+0x90}
      - {series: podfit_recommender_vpas, values: 3+0x90}
      - {series: podfit_recommender_leader, values: 1+0x69 0+0x20}
      - {series: 'podfit_recommender_doubts{reason="HistoryTooShort"}', values: 3+0x34 stale}
      - {series: 'podfit_recommender_doubts{reason="UsageUnavailable"}', values: _x35 3+0x34 stale}
    promql_expr_test:
      - {<<: *firing, eval_time: 34m}
      - {<<: *firing, eval_time: 67m, exp_samples: [{labels: '{alertname="PodfitRecommenderBlind"}', value: 1}]}
      - {<<: *firing, eval_time: 85m, exp_samples: [{labels: '{alertname="PodfitRecommenderLeaderless"}', value: 1}]}

  - name: a blocked VPA is named with its reason
    interval: 1m
    input_series:
      - {series: 'podfit_vpa_pods{kind="vpa",vpa_namespace="shop",vpa_name="web",reason="Evict"}', values: 2+0x90}
    alert_rule_test:
      - {alertname: PodfitBlocked, eval_time: 59m, exp_alerts: []}
      - alertname: PodfitBlocked
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, kind: vpa, vpa_namespace: shop, vpa_name: web, reason: Evict}
            exp_annotations: {summary: Pods of shop/web stay at Evict. Run podfit explain.}
