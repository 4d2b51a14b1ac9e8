apiVersion: 1
providers:
  - name: dualnet
    type: file
    options: { path: /etc/grafana/dashboards }
  # Ray writes these at each start, so they always match its version.
  - name: Ray
    folder: Ray
    type: file
    options: { path: /var/lib/ray-dashboards }
