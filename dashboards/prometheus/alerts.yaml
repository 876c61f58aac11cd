# Each alert has a runbook entry in docs/monitoring.md. To keep to one alert for a fault, a part with
# a failing finding raises no other, and a lost majority of agents hides what follows from it.
groups:
  - name: railcheck-fabric
    rules:
      # Without `run` and `source`, the alert lasts when the next sweep finds the same fault.
      - alert: RailcheckFailingFinding
        expr: |
          max without (run, source) (
            railcheck_finding_info{severity="fail", source="run"}
            or on (job, instance, part) railcheck_finding_info{severity="fail"}
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.part }} fails: {{ $labels.kind }}"
          runbook: docs/monitoring.md#railcheckfailingfinding

      - alert: RailcheckRegression
        expr: |
          max without (run, source) (railcheck_finding_info{kind="regression", severity="warn"})
          unless on (job, instance, part) railcheck_finding_info{severity="fail"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.part }} is worse than in the baseline"
          runbook: docs/monitoring.md#railcheckregression

      # increase() extrapolates, so two drops can count as a little more.
      - alert: RailcheckLinkFlapping
        expr: |
          round(increase(railcheck_port_link_downs_total[1h])) >= 3
          unless on (job, instance, host, rail) railcheck_finding_info{severity="fail"}
          unless on (job, instance, host) railcheck_host_held == 1
          unless on (job, instance, host, rail) railcheck_port_held == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }}/{{ $labels.rail }} lost its link {{ $value }} times in an hour"
          runbook: docs/monitoring.md#railchecklinkflapping

      - alert: RailcheckPauseStorm
        expr: |
          increase(railcheck_port_pause_storms_total[15m]) > 0
          unless on (job, instance, host, rail) railcheck_finding_info{severity="fail"}
          unless on (job, instance, host) railcheck_host_held == 1
          unless on (job, instance, host, rail) railcheck_port_held == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.host }}/{{ $labels.rail }} caused a pause storm"
          runbook: docs/monitoring.md#railcheckpausestorm

      - alert: RailcheckBitErrors
        expr: |
          (
            avg_over_time(railcheck_port_raw_bit_error_ratio[10m]) > 1e-5
            or avg_over_time(railcheck_port_effective_bit_error_ratio[10m]) > 1e-12
          )
          unless on (job, instance, host, rail) railcheck_finding_info{severity="fail"}
          unless on (job, instance, host) railcheck_host_held == 1
          unless on (job, instance, host, rail) railcheck_port_held == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }}/{{ $labels.rail }} has too many bit errors"
          runbook: docs/monitoring.md#railcheckbiterrors

      # Each module has its own levels. Beyond the alarm level, its finding fails.
      - alert: RailcheckOpticLight
        expr: |
          max without (run, source) (railcheck_finding_info{kind="optic_power", severity="warn", waived!="true"})
          unless on (job, instance, part) railcheck_finding_info{severity="fail"}
          unless on (job, instance, host) railcheck_host_held == 1
          unless on (job, instance, host, rail) railcheck_port_held == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.part }} has light beyond its module's warning level"
          runbook: docs/monitoring.md#railcheckopticlight

      - alert: RailcheckOpticTemperature
        expr: |
          max without (run, source) (railcheck_finding_info{kind="optic_temperature", severity="warn", waived!="true"})
          unless on (job, instance, part) railcheck_finding_info{severity="fail"}
          unless on (job, instance, host) railcheck_host_held == 1
          unless on (job, instance, host, rail) railcheck_port_held == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.part }} has a module beyond its warning temperature"
          runbook: docs/monitoring.md#railcheckoptictemperature

      # By the upper switch, so that one which is off raises one alert.
      - alert: RailcheckUplinksDown
        expr: |
          count without (leaf, port) (
            railcheck_uplink_up == 0
            unless on (job, instance, leaf, port) railcheck_uplink_held == 1
            unless on (job, instance, leaf, port)
              label_replace(railcheck_finding_info{severity="fail"}, "port", "$1", "part", "uplink:[^/]*/(.*)")
            unless on (job, instance, upper)
              label_replace(railcheck_finding_info{severity="fail"}, "upper", "$1", "part", "switch:(.*)")
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Links below {{ $labels.upper }} that are down: {{ $value }}"
          runbook: docs/monitoring.md#railcheckuplinksdown

  - name: railcheck-itself
    rules:
      - alert: RailcheckControllerDown
        expr: up{job="railcheck"} == 0 or absent(up{job="railcheck"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot scrape railcheck's controller"
          runbook: docs/monitoring.md#railcheckcontrollerdown

      # Of the hosts that are not held.
      - record: instance:railcheck_agents_lost:ratio
        expr: |
          1 - avg without (host) (railcheck_agent_connected unless railcheck_host_held == 1)

      - alert: RailcheckMostAgentsLost
        expr: instance:railcheck_agents_lost:ratio > 0.5
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the hosts have no agent"
          runbook: docs/monitoring.md#railcheckmostagentslost

      - alert: RailcheckAgentLost
        expr: |
          railcheck_agent_connected == 0
          unless railcheck_host_held == 1
          unless on (job, instance) instance:railcheck_agents_lost:ratio > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} has no agent"
          runbook: docs/monitoring.md#railcheckagentlost

      - alert: RailcheckSwitchesUnreadable
        expr: count without (switch) (railcheck_switch_readable == 0 unless railcheck_switch_held == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Switches that cannot be read: {{ $value }}"
          runbook: docs/monitoring.md#railcheckswitchesunreadable

      - alert: RailcheckWatchCoversNothing
        expr: |
          max without (part) (railcheck_watch_covered{part="ports"}) == 0
          unless railcheck_watch_paused == 1
          unless on (job, instance) instance:railcheck_agents_lost:ratio > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The watch is on, and sends no packets"
          runbook: docs/monitoring.md#railcheckwatchcoversnothing

      - alert: RailcheckSweepMissed
        expr: |
          railcheck_sweep_last_due_timestamp_seconds > railcheck_sweep_last_success_timestamp_seconds
          and railcheck_sweep_last_due_timestamp_seconds + railcheck_sweep_budget_seconds < time()
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The sweep {{ $labels.sweep }} was due, and did not run to its end"
          runbook: docs/monitoring.md#railchecksweepmissed

      - alert: RailcheckHostTestIncomplete
        expr: |
          railcheck_workload_status{pattern=~"host_copy|nvlink|nccl|storage", status="incomplete"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.pattern }} left hosts untested"
          runbook: docs/monitoring.md#railcheckhosttestincomplete

      # A port that was never tested has the time 0, and counts once Prometheus has known it as long.
      - alert: RailcheckPortsUntested
        expr: |
          count without (host, rail) (
            (
              (railcheck_port_last_tested_timestamp_seconds > 0) < time() - 14 * 86400
              or railcheck_port_last_tested_timestamp_seconds == 0
                and last_over_time(railcheck_port_last_tested_timestamp_seconds[1h] offset 14d)
            )
            unless on (job, instance, host) railcheck_host_held == 1
            unless on (job, instance, host, rail) railcheck_port_held == 1
          )
          and on (job, instance) railcheck_sweep_info
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Ports untested for 14 days: {{ $value }}"
          runbook: docs/monitoring.md#railcheckportsuntested

      - alert: RailcheckDrainsBlocked
        expr: railcheck_drains_blocked > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Hosts that could not be drained or resumed: {{ $value }}"
          runbook: docs/monitoring.md#railcheckdrainsblocked

      - alert: RailcheckCertificateExpiring
        expr: count without (host) (railcheck_certificate_expiry_timestamp_seconds < time() + 21 * 86400)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.holder }} certificates that expire within 21 days: {{ $value }}"
          runbook: docs/monitoring.md#railcheckcertificateexpiring

      - alert: RailcheckStoreFailing
        expr: railcheck_store_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The controller's database cannot be written, or is damaged
          runbook: docs/monitoring.md#railcheckstorefailing
