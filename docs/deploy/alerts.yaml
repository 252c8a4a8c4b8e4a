# Each alert names the command to run next. Run `doctor --save` once, so that those need no --service-context.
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
          next: 'kubectl kcp-metrics why --workspace {{ $labels.workspace }}'
      - alert: KcpSyncFailing
        expr: max by (workspace, service) (kcpmetrics_sync_oldest_object_seconds{state="failing"}) > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'An object in {{ $labels.workspace }} has failed to sync with {{ $labels.service }} for over 5 minutes.'
          next: 'kubectl kcp-metrics why --workspace {{ $labels.workspace }}'
      # A provider may edit a copy or clean up on purpose, so these have long to pass.
      - alert: KcpSyncObjectAmiss
        expr: max by (workspace, service, state) (kcpmetrics_sync_oldest_object_seconds{state=~"terminating|drifted|orphaned"}) > 1800
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'An object of {{ $labels.workspace }} has been {{ $labels.state }} in {{ $labels.service }} for over 30 minutes.'
          next: 'kubectl kcp-metrics why --workspace {{ $labels.workspace }}'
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
          next: 'kubectl kcp-metrics dump findings stages --for 60s'
      - alert: KcpSyncSourceDown
        expr: kcpmetrics_source_up == 0 or up{job="kcp-metrics"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Sync latency is not being measured in full.'
          next: 'kubectl kcp-metrics doctor'
  - name: kcp-lifecycle
    rules:
      - alert: KcpLifecycleStuck
        expr: max by (kind, op) (kcpmetrics_lifecycle_oldest_pending_seconds) > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'The {{ $labels.op }} of a {{ $labels.kind }} has taken over 5 minutes.'
          next: 'kubectl kcp-metrics why'
      - alert: KcpLifecycleFailing
        expr: max by (kind) (kcpmetrics_lifecycle_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'A {{ $labels.kind }} that was usable no longer is.'
          next: 'kubectl kcp-metrics why'
