# For Grafana's provisioning/dashboards folder. The three tripline-*.json files go in `path`.
apiVersion: 1
providers:
  - name: tripline
    type: file
    folder: Tripline
    allowUiUpdates: false
    options:
      path: /var/lib/grafana/dashboards/tripline
