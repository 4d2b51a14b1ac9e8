apiVersion: 1
datasources:
  # Ray's dashboard asks for a source of this name.
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData: { timeInterval: 10s }
