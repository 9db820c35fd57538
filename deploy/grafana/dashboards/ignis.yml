apiVersion: 1
providers:
  - name: ignis
    folder: ignis
    type: file
    options:
      path: /etc/grafana/dashboards/ignis
