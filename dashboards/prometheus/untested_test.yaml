# For `promtool test rules`. These cases take weeks, so they are evaluated by the hour.
rule_files: [alerts.yaml]
evaluation_interval: 1h

tests:
  - name: ports count after 14 days, unless they are held or the fabric has no sweeps
    interval: 1h
    input_series:
      - {series: 'railcheck_sweep_info{instance="c", sweep="nightly"}', values: 1x450}
      - {series: 'railcheck_host_held{instance="c", host="held"}', values: 1x450}
      - {series: 'railcheck_host_held{instance="c", host="never"}', values: 0x450}
      - series: railcheck_port_last_tested_timestamp_seconds{instance="c", host="never", rail="0"}
        values: 0x450
      - series: railcheck_port_last_tested_timestamp_seconds{instance="c", host="day-2", rail="0"}
        values: 0x47 172800x402
      - series: railcheck_port_last_tested_timestamp_seconds{instance="c", host="often", rail="0"}
        values: 0+3600x450
      - series: railcheck_port_last_tested_timestamp_seconds{instance="c", host="new", rail="0"}
        values: _x360 0x90
      - series: railcheck_port_last_tested_timestamp_seconds{instance="c", host="held", rail="0"}
        values: 0x450
      - series: railcheck_port_last_tested_timestamp_seconds{instance="no-sweeps", host="a", rail="0"}
        values: 1x450
    alert_rule_test:
      - {alertname: RailcheckPortsUntested, eval_time: 13d, exp_alerts: []}
      - alertname: RailcheckPortsUntested
        eval_time: 15d
        exp_alerts:
          - exp_labels: {severity: warning, instance: c}
            exp_annotations:
              summary: "Ports untested for 14 days: 1"
              runbook: docs/monitoring.md#railcheckportsuntested
      - alertname: RailcheckPortsUntested
        eval_time: 18d
        exp_alerts:
          - exp_labels: {severity: warning, instance: c}
            exp_annotations:
              summary: "Ports untested for 14 days: 2"
              runbook: docs/monitoring.md#railcheckportsuntested
