# Has Grafana load dashboard.json, from where docker-compose.yml mounts it.
apiVersion: 1
providers:
  - name: extauthz
    options: {path: /etc/grafana/dashboards}
