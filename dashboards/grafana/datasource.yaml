# For /etc/grafana/provisioning/datasources, unless Grafana already has your Prometheus.
apiVersion: 1
datasources:
  - name: Prometheus for railcheck
    uid: railcheck-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      timeInterval: 30s  # The scrape interval, on which $__rate_interval depends.
