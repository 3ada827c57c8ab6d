# Alert rules for Prometheus. They expect a scrape job named hookpost.
groups:
  - name: hookpost
    rules:
      - alert: HookpostDown
        expr: up{job="hookpost"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not responding."
      - alert: HookpostNotReady
        expr: hookpost_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot accept or send events. Check /readyz for the cause."
      - alert: HookpostCommitsFail
        expr: increase(hookpost_commit_failures_total[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its database. Check whether the disk is full."
      - alert: HookpostFallingBehind
        expr: max by (job) (hookpost_oldest_due_age_seconds{endpoints="healthy"}) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A delivery to a healthy endpoint has been due for over five minutes."
      - alert: HookpostOverloaded
        expr: rate(hookpost_overloads_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is rejecting requests because it has reached its limit on {{ $labels.bound }}."
      - alert: HookpostSlowCommits
        expr: histogram_quantile(0.99, rate(hookpost_commit_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Database commits on {{ $labels.instance }} take over half a second."
      - alert: HookpostMostAttemptsFail
        expr: >-
          sum by (job) (rate(hookpost_attempts_total{outcome!="success"}[10m]))
          > clamp_min(sum by (job) (rate(hookpost_attempts_total{outcome="success"}[10m])), 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "More attempts fail than succeed. Check DNS, the proxy and the firewall."
      - alert: HookpostRetentionFails
        expr: increase(hookpost_retention_failures_total[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Old events are not being deleted, so the database keeps growing."
