groups:
  - name: podfit
    rules:
      - alert: PodfitBridgeAbsent
        expr: absent(podfit_vpa_pods_omitted)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No podfit bridge is being scraped, so changes start no work.
      - alert: PodfitWorkersAbsent
        expr: absent(temporal_worker_task_slots_available)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No podfit worker is being scraped, so no pod is resized or rolled back.
      - alert: PodfitTemporalUnreachable
        expr: podfit_temporal_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use Temporal. Its /readyz says why."
      - alert: PodfitNotReady
        expr: podfit_ready == 0 unless podfit_temporal_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready. Its /readyz says why."
      - alert: PodfitWatchBroken
        expr: podfit_watch_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a stale view of {{ $labels.resource }}."
      - alert: PodfitStepsFailing
        expr: |
          sum by (step) (rate(podfit_step_duration_seconds_count{outcome=~"error|refused|transient"}[10m]))
            / sum by (step) (rate(podfit_step_duration_seconds_count[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the attempts at {{ $labels.step }} fail. See the workers' logs.
      - alert: PodfitResizesRefused
        expr: sum by (reason) (increase(podfit_resizes_total{reason=~"Forbidden|Refused|ServerError"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps refusing resizes ({{ $labels.reason }}). See the VPAs' events.
      - alert: PodfitResizesSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(podfit_event_to_resize_seconds_bucket[15m]))) > 60
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: One resize in ten comes over a minute after its cause. Check the workers' CPU and the rate limits.
      - alert: PodfitWorkflowTasksFailing
        expr: sum by (workflow_type) (increase(temporal_workflow_task_execution_failed_total[15m])) > 0
        for: 20m
        labels: {severity: critical}
        annotations:
          summary: Runs of {{ $labels.workflow_type }} are stuck. After an upgrade, their history may not replay.
      - alert: PodfitPodsStuck
        expr: |
          max by (kind, vpa_namespace, vpa_name, reason) (
            podfit_vpa_pods{reason=~"Infeasible|Error|Invalid.*|WebhookUnavailable|ReplacementUnsized|RestoreRefused"}
          ) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Pods of {{ $labels.vpa_namespace }}/{{ $labels.vpa_name }} are {{ $labels.reason }}. Run podfit explain.
      # A count that falls is a rollout at its budget's pace. Without a permission, pods stay about to be changed.
      - alert: PodfitBlocked
        expr: |
          max by (kind, vpa_namespace, vpa_name, reason) (
            (
              podfit_vpa_pods{reason=~"PodDisruptionBudget|Several.*|DisruptionBudget|TooFewReplicas|OtherVPA"}
              or podfit_vpa_pods{reason=~"LimitRange|ResourceQuota|NodeTooSmall|PodResources|QoSClassChange|MemoryLimitDecrease"}
              or podfit_vpa_pods{reason=~".*ResizeUnsupported|UnsupportedResource|LeftOut|HeldByGate"}
              or podfit_vpa_pods{reason=~"Forbidden|Refused|ServerError|Resize|Evict|Restore|Withdraw|EndBoost"}
            ) unless delta(podfit_vpa_pods[15m]) < 0
          ) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Pods of {{ $labels.vpa_namespace }}/{{ $labels.vpa_name }} stay at {{ $labels.reason }}. Run podfit explain.
      - alert: PodfitOOMLoop
        expr: max by (kind, vpa_namespace, vpa_name) (podfit_vpa_pods{reason="OOMKilled"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Pods of {{ $labels.vpa_namespace }}/{{ $labels.vpa_name }} are OOM-killed, and podfit may not or cannot
            give them more memory. Run podfit explain.
      - alert: PodfitLeaking
        expr: max by (kind, vpa_namespace, vpa_name) (podfit_vpa_pods{reason="Leaking"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The memory of {{ $labels.vpa_namespace }}/{{ $labels.vpa_name }} has grown as far as --max-growth allows.
            Find the leak, or raise the template.
      # The pods keep this reason for as long as the floor holds, which is days. It is news for an hour.
      - alert: PodfitRolledBack
        expr: |
          max by (kind, vpa_namespace, vpa_name) (podfit_vpa_pods{reason="RolledBack"}) > 0
            unless on (kind, vpa_namespace, vpa_name) max_over_time(podfit_vpa_pods{reason="RolledBack"}[15m] offset 1h)
        labels: {severity: warning}
        annotations:
          summary: A resize of {{ $labels.vpa_namespace }}/{{ $labels.vpa_name }} hurt its pods, and was rolled back.
      - alert: PodfitRecommenderBlind
        expr: max by (reason) (podfit_recommender_doubts{reason=~"UsageUnavailable|StaleUsageData"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The recommender lacks usage for {{ $value }} VPAs. Their condition LowConfidence says why.
      - alert: PodfitRecommenderLeaderless
        expr: max(podfit_recommender_vpas) > 0 and max(podfit_recommender_leader) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No recommender holds the Lease, so no recommendation moves. Run podfit doctor.
