groups:
  - name: kcp-sync
    rules:
      # A dead syncer logs no error and gives no samples. Only the age of what waits shows it.
      - alert: KcpSyncStalled
        expr: max by (workspace, service) (kcpmetrics_sync_oldest_pending_seconds) > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'A change in {{ $labels.workspace }} has waited over 2 minutes for {{ $labels.service }}.'
      - alert: KcpSyncFailing
        expr: max by (workspace, service) (kcpmetrics_sync_oldest_object_seconds{state="failing"}) > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'An object in {{ $labels.workspace }} has failed to sync with {{ $labels.service }} for over 5 minutes.'
      - alert: KcpSyncSlow
        # A Prometheus that stores native histograms has no _bucket series, and any other has only those.
        expr: |
          (
            histogram_quantile(0.99, sum by (service, direction) (rate(kcpmetrics_sync_duration_seconds{direction!="round_trip"}[10m])))
            or
            histogram_quantile(0.99, sum by (service, direction, le) (rate(kcpmetrics_sync_duration_seconds_bucket{direction!="round_trip"}[10m])))
          ) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The {{ $labels.direction }} p99 of {{ $labels.service }} is over 5 seconds.'
      - alert: KcpSyncSourceDown
        expr: kcpmetrics_source_up == 0 or up{job="kcp-metrics"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Sync latency is not being measured in full.'
