# For /etc/grafana/provisioning/dashboards. Copy dashboards/json/*.json to the path below.
apiVersion: 1
providers:
  - name: railcheck
    folder: railcheck
    type: file
    allowUiUpdates: false
    options:
      path: /var/lib/grafana/dashboards/railcheck
