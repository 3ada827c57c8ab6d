rule_files: [alerts.yaml]
tests:
  - name: Only a healthy endpoint's backlog is the server's fault
    interval: 1m
    input_series:
      - series: hookpost_oldest_due_age_seconds{job="hookpost",endpoints="held"}
        values: 9000x30
      - series: hookpost_oldest_due_age_seconds{job="hookpost",endpoints="healthy"}
        values: 0x10 400x20
    alert_rule_test:
      - {eval_time: 10m, alertname: HookpostFallingBehind, exp_alerts: []}
      - eval_time: 20m
        alertname: HookpostFallingBehind
        exp_alerts:
          - exp_labels: {job: hookpost, severity: warning}
            exp_annotations:
              summary: A delivery to a healthy endpoint has been due for over five minutes.
