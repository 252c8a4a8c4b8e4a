rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'kcpmetrics_sync_oldest_pending_seconds{workspace="root:a",service="east",direction="down"}', values: 0+60x30}
      - {series: 'kcpmetrics_sync_oldest_pending_seconds{workspace="root:b",service="east",direction="down"}', values: 1+0x30}
      - {series: 'kcpmetrics_sync_duration_seconds_bucket{service="east",direction="down",le="5"}', values: 0+90x30}
      - {series: 'kcpmetrics_sync_duration_seconds_bucket{service="east",direction="down",le="10"}', values: 0+100x30}
      - {series: 'kcpmetrics_sync_duration_seconds_bucket{service="east",direction="down",le="+Inf"}', values: 0+100x30}
      - {series: 'kcpmetrics_sync_duration_seconds_bucket{service="east",direction="up",le="5"}', values: 0+100x30}
      - {series: 'kcpmetrics_sync_duration_seconds_bucket{service="east",direction="up",le="+Inf"}', values: 0+100x30}
      - {series: 'kcpmetrics_source_up{source="widgets in east"}', values: 1 1 0+0x28}
      - {series: 'kcpmetrics_sync_oldest_object_seconds{workspace="root:a",service="east",state="failing"}', values: 0+60x30}
      - {series: 'kcpmetrics_sync_oldest_object_seconds{workspace="root:b",service="east",state="drifted"}', values: 0+60x40}
      - {series: 'kcpmetrics_lifecycle_oldest_pending_seconds{kind="workspace",op="delete"}', values: 0+60x30}
      - {series: 'kcpmetrics_lifecycle_oldest_pending_seconds{kind="binding",op="create"}', values: 2+0x30}
      - {series: 'kcpmetrics_lifecycle_failing{kind="binding"}', values: 1+0x30}
      - {series: 'kcpmetrics_lifecycle_failing{kind="workspace"}', values: 0+0x30}
      - {series: 'up{job="kcp-metrics"}', values: 1+0x30}
    alert_rule_test:
      - {eval_time: 3m, alertname: KcpSyncStalled, exp_alerts: []}
      - eval_time: 6m
        alertname: KcpSyncStalled
        exp_alerts:
          - exp_labels: {severity: critical, workspace: 'root:a', service: east}
            exp_annotations: {summary: 'A change in root:a has waited over 2 minutes for east.', next: 'kubectl kcp-metrics why --workspace root:a'}
      - {eval_time: 6m, alertname: KcpSyncFailing, exp_alerts: []}
      - eval_time: 9m
        alertname: KcpSyncFailing
        exp_alerts:
          - exp_labels: {severity: warning, workspace: 'root:a', service: east}
            exp_annotations: {summary: 'An object in root:a has failed to sync with east for over 5 minutes.', next: 'kubectl kcp-metrics why --workspace root:a'}
      - eval_time: 15m
        alertname: KcpSyncSlow
        exp_alerts:
          - exp_labels: {severity: warning, service: east, direction: down}
            exp_annotations: {summary: 'The down p99 of east is over 5 seconds.', next: 'kubectl kcp-metrics dump findings stages --for 60s'}
      - {eval_time: 4m, alertname: KcpSyncSourceDown, exp_alerts: []}
      - eval_time: 8m
        alertname: KcpSyncSourceDown
        exp_alerts:
          - exp_labels: {severity: warning, source: widgets in east}
            exp_annotations: {summary: 'Sync latency is not being measured in full.', next: 'kubectl kcp-metrics doctor'}
      - {eval_time: 31m, alertname: KcpSyncObjectAmiss, exp_alerts: []}
      - eval_time: 35m
        alertname: KcpSyncObjectAmiss
        exp_alerts:
          - exp_labels: {severity: warning, workspace: 'root:b', service: east, state: drifted}
            exp_annotations: {summary: 'An object of root:b has been drifted in east for over 30 minutes.', next: 'kubectl kcp-metrics why --workspace root:b'}
      - {eval_time: 6m, alertname: KcpLifecycleStuck, exp_alerts: []}
      - eval_time: 9m
        alertname: KcpLifecycleStuck
        exp_alerts:
          - exp_labels: {severity: warning, kind: workspace, op: delete}
            exp_annotations: {summary: 'The delete of a workspace has taken over 5 minutes.', next: 'kubectl kcp-metrics why'}
      - {eval_time: 4m, alertname: KcpLifecycleFailing, exp_alerts: []}
      - eval_time: 6m
        alertname: KcpLifecycleFailing
        exp_alerts:
          - exp_labels: {severity: warning, kind: binding}
            exp_annotations: {summary: 'A binding that was usable no longer is.', next: 'kubectl kcp-metrics why'}
