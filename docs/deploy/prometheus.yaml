# One target for each `serve`: one for each service cluster, or for each export.
global:
  evaluation_interval: 30s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: kcp-metrics
    scrape_interval: 30s
    # `service` is the service cluster. Keep it if your discovery adds a label of that name.
    honor_labels: true
    static_configs:
      - targets: ['kcp-metrics.kcp-metrics.svc:9477']
