apiVersion: 1
providers:
  - name: curve
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
