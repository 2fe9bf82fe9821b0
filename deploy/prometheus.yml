global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # One target is enough: every web process reads the same database.
  - job_name: waybill
    scheme: https
    authorization:
      credentials_file: metrics_token # holds METRICS_TOKEN
    static_configs:
      - targets: [waybill.example.com]
