# For Grafana's provisioning/datasources folder, unless it has a Prometheus already.
apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: ${PROMETHEUS_URL}
    jsonData:
      # The scrape interval. Rates are empty if this is set far below it.
      timeInterval: 30s
