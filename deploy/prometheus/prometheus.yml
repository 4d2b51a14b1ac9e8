global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: dualnet
    authorization: &key
      type: Bearer # Older releases leave it out of discovery's requests unless it is given.
      credentials_file: /dev/shm/dualnet-api-key # Empty if the service has no key.
    static_configs:
      - { targets: ["dualnet:8000"], labels: { project: default } }
    http_sd_configs: # The other projects.
      - url: http://dualnet:8000/metrics/projects
        refresh_interval: 15s
        authorization: *key

  # Ray stays on its container's loopback, so the gateway relays its metrics.
  - job_name: ray
    authorization: *key
    static_configs:
      - targets: [node, dashboard, autoscaler]
    relabel_configs:
      - { source_labels: [__address__], target_label: instance }
      - { source_labels: [__address__], target_label: __metrics_path__, replacement: /metrics/ray/$1 }
      - { target_label: __address__, replacement: "dualnet:8000" }
