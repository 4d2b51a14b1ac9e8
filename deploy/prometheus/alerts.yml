groups:
  - name: dualnet
    rules:
      - alert: DualnetDown
        expr: up{job="dualnet"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The gateway does not answer, or refuses Prometheus's key." }

      - alert: DualnetPartDown
        expr: dualnet_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The part '{{ $labels.part }}' does not answer." }

      - alert: DualnetFailingRequests
        expr: >
          sum by (instance) (rate(dualnet_requests_total{status=~"5..", route!~"/readyz|/metrics.*"}[5m]))
          / sum by (instance) (rate(dualnet_requests_total{route!~"/readyz|/metrics.*"}[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Over 5% of requests fail." }

      - alert: DualnetLearnerKeepsRestarting
        expr: increase(dualnet_learner_restarts_total[30m]) > 3
        labels: { severity: warning }
        annotations: { summary: "The {{ $labels.learner }} learner keeps restarting. Read its log." }

      - alert: DualnetFallingBehind
        expr: min_over_time(dualnet_pending[10m]) > 100 and delta(dualnet_pending[10m]) >= 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Labels wait, and their number does not fall." }

      - alert: DualnetStaleSnapshot
        expr: >
          dualnet_snapshot_age_seconds > 900
          and on (instance) increase(dualnet_steps_total{learner="slow"}[10m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The slow learner's work does not reach the fast learner." }

      - alert: DualnetDrift
        expr: dualnet_drift == 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Many images resemble no known class, or their light has changed." }

      - alert: DualnetWarnings
        expr: dualnet_warnings - dualnet_drift > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Read the warnings of `dualnet status`." }
