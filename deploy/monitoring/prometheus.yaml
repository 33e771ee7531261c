# Prometheus for the monitoring profile of docker-compose.yml.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: extauthz
    static_configs:
      - targets: ["envoy:9192"] # extauthz shares Envoy's network
