# For the Prometheus Operator. Add the labels that your Prometheus's serviceMonitorSelector asks for.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: ignis
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ignis}
  endpoints:
    - port: http
      interval: 30s
      # Keeps ignis's `cluster` label if the target has one too.
      honorLabels: true
