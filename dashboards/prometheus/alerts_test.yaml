# For `promtool test rules`. A case lists every alert of its name, so the other series must be quiet.
rule_files: [alerts.yaml]
evaluation_interval: 1m
group_eval_order: [railcheck-fabric, railcheck-itself]

tests:
  - name: a part has one alert, whoever finds its fault, until it is repaired
    interval: 1m
    input_series:
      - series: railcheck_finding_info{part="port:a/0", kind="packet_loss", severity="fail", source="watch"}
        values: 1x9 stale
      - series: railcheck_finding_info{part="port:a/0", kind="link_errors", severity="fail", source="run", run="1"}
        values: _x3 1x2 stale
      - series: railcheck_finding_info{part="port:a/0", kind="link_errors", severity="fail", source="run", run="2"}
        values: _x6 1x3 stale
      - series: railcheck_finding_info{part="port:b/0", kind="transient", severity="warn", source="run", run="1"}
        values: 1x20
    alert_rule_test:
      - alertname: RailcheckFailingFinding
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, part: "port:a/0", kind: packet_loss}
            exp_annotations:
              summary: "port:a/0 fails: packet_loss"
              runbook: docs/monitoring.md#railcheckfailingfinding
      - alertname: RailcheckFailingFinding
        eval_time: 4m
        exp_alerts: &from_a_run
          - exp_labels: {severity: critical, part: "port:a/0", kind: link_errors}
            exp_annotations:
              summary: "port:a/0 fails: link_errors"
              runbook: docs/monitoring.md#railcheckfailingfinding
      - {alertname: RailcheckFailingFinding, eval_time: 8m, exp_alerts: *from_a_run}
      - {alertname: RailcheckFailingFinding, eval_time: 12m, exp_alerts: []}
      - {alertname: RailcheckRegression, eval_time: 12m, exp_alerts: []}

  - name: a regression alerts until its part fails
    interval: 1m
    input_series:
      - series: railcheck_finding_info{part="port:a/0", kind="regression", severity="warn", source="run", run="1"}
        values: 1x10
      - series: railcheck_finding_info{part="port:a/0", kind="link_down", severity="fail", source="watch"}
        values: _x5 1x5
    alert_rule_test:
      - alertname: RailcheckRegression
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, part: "port:a/0", kind: regression}
            exp_annotations:
              summary: port:a/0 is worse than in the baseline
              runbook: docs/monitoring.md#railcheckregression
      - {alertname: RailcheckRegression, eval_time: 6m, exp_alerts: []}

  - name: counters alert for ports that have no failing finding and are not held
    interval: 1m
    input_series:
      - {series: 'railcheck_host_held{host="a"}', values: 0x130}
      - {series: 'railcheck_host_held{host="held"}', values: 1x130}
      - {series: 'railcheck_finding_info{host="a", rail="1", severity="fail"}', values: 1x130}
      - {series: 'railcheck_finding_info{host="a", rail="0", severity="warn"}', values: 1x130}

      - {series: 'railcheck_port_link_downs_total{host="a", rail="0"}', values: &flaps 7x59 8 9 10x70}
      - {series: 'railcheck_port_link_downs_total{host="a", rail="1"}', values: *flaps}
      - {series: 'railcheck_port_link_downs_total{host="held", rail="0"}', values: *flaps}
      - {series: 'railcheck_port_link_downs_total{host="twice", rail="0"}', values: 7x59 8 9x70}
      - {series: 'railcheck_port_link_downs_total{host="rebooted", rail="0"}', values: 50x59 1x70}

      - {series: 'railcheck_port_pause_storms_total{host="a", rail="0"}', values: &storm 0x9 1x60}
      - {series: 'railcheck_port_pause_storms_total{host="a", rail="1"}', values: *storm}
      - {series: 'railcheck_port_pause_storms_total{host="held", rail="0"}', values: *storm}
      - {series: 'railcheck_port_pause_storms_total{host="long-ago", rail="0"}', values: 4x70}

      - {series: 'railcheck_port_raw_bit_error_ratio{host="a", rail="0"}', values: &noisy 8e-5x30}
      - {series: 'railcheck_port_effective_bit_error_ratio{host="a", rail="0"}', values: 1e-9x30}
      - {series: 'railcheck_port_raw_bit_error_ratio{host="a", rail="1"}', values: *noisy}
      - {series: 'railcheck_port_raw_bit_error_ratio{host="held", rail="0"}', values: *noisy}
      - {series: 'railcheck_port_raw_bit_error_ratio{host="raw", rail="0"}', values: *noisy}
      - {series: 'railcheck_port_effective_bit_error_ratio{host="fec", rail="0"}', values: 1e-9x30}
      - {series: 'railcheck_port_raw_bit_error_ratio{host="sound", rail="0"}', values: 5e-6x30}
      - {series: 'railcheck_port_effective_bit_error_ratio{host="sound", rail="0"}', values: 0x30}
      - {series: 'railcheck_port_raw_bit_error_ratio{host="burst", rail="0"}', values: 0x8 1e-2 0x20}
    alert_rule_test:
      - {alertname: RailcheckLinkFlapping, eval_time: 59m, exp_alerts: []}
      - alertname: RailcheckLinkFlapping
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, host: a, rail: 0}
            exp_annotations:
              summary: a/0 lost its link 3 times in an hour
              runbook: docs/monitoring.md#railchecklinkflapping
      - {alertname: RailcheckLinkFlapping, eval_time: 125m, exp_alerts: []}
      - alertname: RailcheckPauseStorm
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, host: a, rail: 0}
            exp_annotations:
              summary: a/0 caused a pause storm
              runbook: docs/monitoring.md#railcheckpausestorm
      - {alertname: RailcheckPauseStorm, eval_time: 30m, exp_alerts: []}
      - {alertname: RailcheckBitErrors, eval_time: 14m, exp_alerts: []}
      - alertname: RailcheckBitErrors
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, host: a, rail: 0}
            exp_annotations:
              summary: a/0 has too many bit errors
              runbook: docs/monitoring.md#railcheckbiterrors
          - exp_labels: {severity: warning, host: raw, rail: 0}
            exp_annotations:
              summary: raw/0 has too many bit errors
              runbook: docs/monitoring.md#railcheckbiterrors
          - exp_labels: {severity: warning, host: fec, rail: 0}
            exp_annotations:
              summary: fec/0 has too many bit errors
              runbook: docs/monitoring.md#railcheckbiterrors

  - name: a module's warning alerts if it lasts, until its part fails, and not if it is held or waived
    interval: 1m
    input_series:
      - {series: 'railcheck_host_held{host="a"}', values: 0x30}
      - {series: 'railcheck_host_held{host="held"}', values: 1x30}
      - series: railcheck_finding_info{part="port:a/0", host="a", kind="optic_power", severity="warn", source="watch"}
        values: 1x30
      - series: railcheck_finding_info{part="port:a/0", host="a", kind="optic_power", severity="warn", source="run", run="1"}
        values: 1x30
      - series: railcheck_finding_info{part="port:a/0", host="a", kind="link_down", severity="fail", source="watch"}
        values: _x20 1x10
      - series: railcheck_finding_info{part="port:a/1", host="a", kind="optic_power", severity="warn", waived="true"}
        values: 1x30
      - series: railcheck_finding_info{part="port:held/0", host="held", kind="optic_power", severity="warn"}
        values: 1x30
      - series: railcheck_finding_info{part="port:a/2", host="a", kind="optic_temperature", severity="warn"}
        values: _x8 1x6 stale
      - series: railcheck_finding_info{part="uplink:l1/1", kind="optic_temperature", severity="warn", source="run", run="1"}
        values: 1x19 stale
    alert_rule_test:
      - {alertname: RailcheckOpticLight, eval_time: 5m, exp_alerts: []}
      - alertname: RailcheckOpticLight
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, part: "port:a/0", host: a, kind: optic_power}
            exp_annotations:
              summary: "port:a/0 has light beyond its module's warning level"
              runbook: docs/monitoring.md#railcheckopticlight
      - {alertname: RailcheckOpticLight, eval_time: 25m, exp_alerts: []}
      - alertname: RailcheckOpticTemperature
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, part: "uplink:l1/1", kind: optic_temperature}
            exp_annotations:
              summary: "uplink:l1/1 has a module beyond its warning temperature"
              runbook: docs/monitoring.md#railcheckoptictemperature
      - {alertname: RailcheckOpticTemperature, eval_time: 25m, exp_alerts: []}

  - name: the controller restarts, then stays down, then is not scraped at all
    interval: 1m
    input_series:
      - {series: 'up{job="railcheck", instance="c"}', values: 1 0 0 1x6 0x9 stale}
      - {series: 'up{job="other", instance="c"}', values: 0x30}
    alert_rule_test:
      - {alertname: RailcheckControllerDown, eval_time: 2m, exp_alerts: []}
      - {alertname: RailcheckControllerDown, eval_time: 9m, exp_alerts: []}
      - alertname: RailcheckControllerDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: railcheck, instance: c}
            exp_annotations: &controller_down
              summary: Prometheus cannot scrape railcheck's controller
              runbook: docs/monitoring.md#railcheckcontrollerdown
      - alertname: RailcheckControllerDown
        eval_time: 27m
        exp_alerts:
          - {exp_labels: {severity: critical, job: railcheck}, exp_annotations: *controller_down}

  - name: one agent is lost, and later most are, which is one alert
    interval: 1m
    input_series:
      - {series: 'railcheck_agent_connected{host="lost"}', values: 0x50}
      - {series: 'railcheck_agent_connected{host="rebooting"}', values: 1x5 0x7 1x5 0x30}
      - {series: 'railcheck_agent_connected{host="b"}', values: 1x19 0x30}
      - {series: 'railcheck_agent_connected{host="c"}', values: 1x50}
      - {series: 'railcheck_agent_connected{host="held"}', values: 0x50}
      - {series: 'railcheck_host_held{host="held"}', values: 1x50}
      - {series: 'railcheck_host_held{host="lost"}', values: 0x50}
      - {series: 'railcheck_watch_covered{part="ports"}', values: 6x19 0x30}
      - {series: railcheck_watch_paused, values: 0x50}
    alert_rule_test:
      - alertname: RailcheckAgentLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, host: lost}
            exp_annotations:
              summary: lost has no agent
              runbook: docs/monitoring.md#railcheckagentlost
      - {alertname: RailcheckMostAgentsLost, eval_time: 19m, exp_alerts: []}
      - alertname: RailcheckMostAgentsLost
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 75% of the hosts have no agent
              runbook: docs/monitoring.md#railcheckmostagentslost
      - {alertname: RailcheckAgentLost, eval_time: 40m, exp_alerts: []}
      - {alertname: RailcheckWatchCoversNothing, eval_time: 40m, exp_alerts: []}

  - name: a watch may pause or have no uplinks, but must not idle
    interval: 1m
    input_series:
      - {series: 'railcheck_watch_covered{instance="idle", part="ports"}', values: 0x20}
      - {series: 'railcheck_watch_paused{instance="idle"}', values: 0x20}
      - {series: 'railcheck_watch_covered{instance="paused", part="ports"}', values: 0x20}
      - {series: 'railcheck_watch_paused{instance="paused"}', values: 1x20}
      - {series: 'railcheck_watch_covered{instance="one-switch", part="ports"}', values: 8x20}
      - {series: 'railcheck_watch_covered{instance="one-switch", part="uplinks"}', values: 0x20}
    alert_rule_test:
      - alertname: RailcheckWatchCoversNothing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: idle}
            exp_annotations:
              summary: The watch is on, and sends no packets
              runbook: docs/monitoring.md#railcheckwatchcoversnothing

  - name: a sweep is missed only once its budget has passed
    interval: 1m
    input_series:
      - {series: 'railcheck_sweep_last_due_timestamp_seconds{sweep="missed"}', values: 60x50}
      - {series: 'railcheck_sweep_last_success_timestamp_seconds{sweep="missed"}', values: 0x50}
      - {series: 'railcheck_sweep_budget_seconds{sweep="missed"}', values: 1800x50}
      - {series: 'railcheck_sweep_last_due_timestamp_seconds{sweep="ran"}', values: 60x50}
      - {series: 'railcheck_sweep_last_success_timestamp_seconds{sweep="ran"}', values: 0x31 1900x18}
      - {series: 'railcheck_sweep_budget_seconds{sweep="ran"}', values: 1800x50}
      - {series: 'railcheck_sweep_last_due_timestamp_seconds{sweep="new"}', values: 0x50}
      - {series: 'railcheck_sweep_last_success_timestamp_seconds{sweep="new"}', values: 0x50}
      - {series: 'railcheck_sweep_budget_seconds{sweep="new"}', values: 1800x50}
    alert_rule_test:
      - {alertname: RailcheckSweepMissed, eval_time: 30m, exp_alerts: []}
      - alertname: RailcheckSweepMissed
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, sweep: missed}
            exp_annotations:
              summary: The sweep missed was due, and did not run to its end
              runbook: docs/monitoring.md#railchecksweepmissed

  - name: a test of GPUs or storage that stays incomplete alerts
    interval: 1m
    input_series:
      - {series: 'railcheck_workload_status{pattern="nccl", status="incomplete"}', values: 1x90}
      - {series: 'railcheck_workload_status{pattern="storage", status="incomplete"}', values: 1x30 0x60}
      - {series: 'railcheck_workload_status{pattern="storage", status="pass"}', values: 0x30 1x60}
      - {series: 'railcheck_workload_status{pattern="failover", status="incomplete"}', values: 1x90}
    alert_rule_test:
      - {alertname: RailcheckHostTestIncomplete, eval_time: 30m, exp_alerts: []}
      - alertname: RailcheckHostTestIncomplete
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, pattern: nccl, status: incomplete}
            exp_annotations:
              summary: The last run of nccl left hosts untested
              runbook: docs/monitoring.md#railcheckhosttestincomplete

  - name: uplinks that are down alert by their upper switch, unless a finding names them
    interval: 1m
    input_series:
      - {series: 'railcheck_uplink_up{leaf="l1", port="1", upper="s1"}', values: 1x4 0x10}
      - {series: 'railcheck_uplink_up{leaf="l2", port="1", upper="s1"}', values: 1x4 0x10}
      - {series: 'railcheck_uplink_up{leaf="l1", port="2/1", upper="s2"}', values: 0x15}
      - {series: 'railcheck_uplink_up{leaf="l1", port="3", upper="s3"}', values: 0x15}
      - {series: 'railcheck_finding_info{part="uplink:l1/2/1", leaf="l1", severity="fail"}', values: 1x15}
      - {series: 'railcheck_finding_info{part="switch:s3", severity="fail"}', values: 1x15}
    alert_rule_test:
      - {alertname: RailcheckUplinksDown, eval_time: 4m, exp_alerts: []}
      - alertname: RailcheckUplinksDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, upper: s1}
            exp_annotations:
              summary: "Links below s1 that are down: 2"
              runbook: docs/monitoring.md#railcheckuplinksdown

  - name: switches that stay unreadable alert once
    interval: 1m
    input_series:
      - {series: 'railcheck_switch_readable{switch="a"}', values: 0x15}
      - {series: 'railcheck_switch_readable{switch="b"}', values: 0x15}
      - {series: 'railcheck_switch_readable{switch="c"}', values: 0x2 1x12}
    alert_rule_test:
      - {alertname: RailcheckSwitchesUnreadable, eval_time: 5m, exp_alerts: []}
      - alertname: RailcheckSwitchesUnreadable
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Switches that cannot be read: 2"
              runbook: docs/monitoring.md#railcheckswitchesunreadable

  - name: drains are blocked briefly, and then for good
    interval: 1m
    input_series:
      - {series: railcheck_drains_blocked, values: 1x4 0x14 2x15}
    alert_rule_test:
      - {alertname: RailcheckDrainsBlocked, eval_time: 4m, exp_alerts: []}
      - {alertname: RailcheckDrainsBlocked, eval_time: 19m, exp_alerts: []}
      - alertname: RailcheckDrainsBlocked
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Hosts that could not be drained or resumed: 2"
              runbook: docs/monitoring.md#railcheckdrainsblocked

  - name: certificates alert once for each kind of holder, three weeks before they expire
    interval: 1m
    input_series:
      - {series: 'railcheck_certificate_expiry_timestamp_seconds{holder="agent", host="a"}', values: 1815000x30}
      - {series: 'railcheck_certificate_expiry_timestamp_seconds{holder="agent", host="b"}', values: 1815000x30}
      - {series: 'railcheck_certificate_expiry_timestamp_seconds{holder="controller"}', values: 9000000x30}
    alert_rule_test:
      - {alertname: RailcheckCertificateExpiring, eval_time: 15m, exp_alerts: []}
      - alertname: RailcheckCertificateExpiring
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, holder: agent}
            exp_annotations:
              summary: "agent certificates that expire within 21 days: 2"
              runbook: docs/monitoring.md#railcheckcertificateexpiring

  - name: a failing store alerts after two minutes
    interval: 1m
    input_series:
      - {series: railcheck_store_healthy, values: 1x5 0x5}
    alert_rule_test:
      - {alertname: RailcheckStoreFailing, eval_time: 7m, exp_alerts: []}
      - alertname: RailcheckStoreFailing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The controller's database cannot be written, or is damaged
              runbook: docs/monitoring.md#railcheckstorefailing
