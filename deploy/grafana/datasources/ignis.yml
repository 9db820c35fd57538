# The alert rules need a data source with this uid. Set PROMETHEUS_URL in Grafana's environment.
apiVersion: 1
datasources:
  - name: Prometheus (ignis)
    uid: ignis-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
    jsonData:
      # At least the scrape interval, or rates have gaps.
      timeInterval: 1m
