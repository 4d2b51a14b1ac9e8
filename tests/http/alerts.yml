# For `promtool test rules`. The instance `well` must raise nothing.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="dualnet",instance="ill"}', values: 0x30 }
      - { series: 'up{job="dualnet",instance="well"}', values: 1x29 0 }
      - { series: 'dualnet_up{instance="ill",part="fast"}', values: 0x30 }
      - { series: 'dualnet_up{instance="well",part="fast"}', values: 1x29 0 }
      - { series: 'dualnet_requests_total{instance="ill",route="/predict",status="200"}', values: 0+90x30 }
      - { series: 'dualnet_requests_total{instance="ill",route="/predict",status="503"}', values: 0+10x30 }
      - { series: 'dualnet_requests_total{instance="well",route="/predict",status="422"}', values: 0+10x30 }
      - { series: 'dualnet_requests_total{instance="well",route="/readyz",status="503"}', values: 0+10x30 }
      - { series: 'dualnet_learner_restarts_total{instance="ill",learner="slow"}', values: 0+1x30 }
      - { series: 'dualnet_learner_restarts_total{instance="well",learner="slow"}', values: 9x15 10x14 }
      - { series: 'dualnet_pending{instance="ill"}', values: 200+10x30 }
      - { series: 'dualnet_pending{instance="well"}', values: 9000-100x30 }
      - { series: 'dualnet_snapshot_age_seconds{instance="ill"}', values: 0+60x30 }
      - { series: 'dualnet_steps_total{instance="ill",learner="slow"}', values: 0+5x30 }
      - { series: 'dualnet_snapshot_age_seconds{instance="well"}', values: 0+60x30 }
      - { series: 'dualnet_steps_total{instance="well",learner="slow"}', values: 7x30 } # Paused.
      - { series: 'dualnet_drift{instance="ill"}', values: 1x30 }
      - { series: 'dualnet_warnings{instance="ill"}', values: 2x30 }
      - { series: 'dualnet_drift{instance="well"}', values: 0x25 1x4 }
      - { series: 'dualnet_warnings{instance="well"}', values: 0x25 1x4 }
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { value: 1, labels: '{instance="ill",alertname="DualnetDown"}' }
          - { value: 1, labels: '{instance="ill",alertname="DualnetPartDown"}' }
          - { value: 1, labels: '{instance="ill",alertname="DualnetFailingRequests"}' }
          - { value: 1, labels: '{instance="ill",alertname="DualnetLearnerKeepsRestarting"}' }
          - { value: 1, labels: '{instance="ill",alertname="DualnetFallingBehind"}' }
          - { value: 1, labels: '{instance="ill",alertname="DualnetStaleSnapshot"}' }
          - { value: 1, labels: '{instance="ill",alertname="DualnetDrift"}' }
          - { value: 1, labels: '{instance="ill",alertname="DualnetWarnings"}' }
