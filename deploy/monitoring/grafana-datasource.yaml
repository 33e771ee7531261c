# Grafana's data source for the monitoring profile of docker-compose.yml.
apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true # so the dashboard's datasource variable picks it
    jsonData: {timeInterval: 5s}
