# Mount this directory's parent at /etc/grafana/provisioning, and dashboard.json
# in the directory below.
apiVersion: 1
providers:
  - name: ftpclaim
    type: file
    options:
      path: /var/lib/grafana/dashboards
