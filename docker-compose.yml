# docker compose up --build                        Envoy on http://127.0.0.1:10000
# docker compose --profile monitoring up --build   and Grafana on :3000, Prometheus on :9090
#
# extauthz and the application share Envoy's network, as containers do in a pod, so
# envoy/envoy.yaml is used as it is.
name: extauthz

services:
  envoy:
    image: envoyproxy/envoy:v1.40.2
    volumes:
      - ./envoy/envoy.yaml:/etc/envoy/envoy.yaml:ro
    ports:
      - 127.0.0.1:10000:10000

  extauthz:
    build: .
    command:
      - serve
      - --rules=/etc/extauthz/demo.yaml
      - --redis=redis://redis:6379
      - --metrics=0.0.0.0:9192
    volumes:
      # The folder, since a mounted file misses edits by editors that save by renaming.
      - ./testdata:/etc/extauthz:ro
    network_mode: service:envoy
    read_only: true
    depends_on: [redis]

  app:
    image: caddy:2.10.0-alpine
    command: [caddy, respond, --listen, ":8080", ok]
    network_mode: service:envoy

  redis:
    image: redis:8.8.0
    command: [redis-server, --save, ""]

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    volumes:
      - ./deploy/monitoring/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports:
      - 127.0.0.1:9090:9090

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true" # as a viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/extauthz.json
    volumes:
      - ./deploy/monitoring/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/extauthz.yaml:ro
      - ./deploy/monitoring/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/extauthz.yaml:ro
      - ./deploy/monitoring/dashboard.json:/etc/grafana/dashboards/extauthz.json:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [prometheus]
