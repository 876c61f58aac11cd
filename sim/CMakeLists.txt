railcheck_library(railcheck_sim
  SOURCES agents.cc agents_traces.cc congestion.cc fair_share.cc fault.cc faults_file.cc frontend.cc
          heartbeat_log.cc host_facts.cc latency.cc neighbours.cc network.cc port_facts.cc rings.cc routing.cc
          shared_pcie.cc simulation.cc streams.cc switch_cpus.cc switch_facts.cc traffic.cc
          turn.cc turn_reports.cc watchers.cc wire_counts.cc
  DEPS railcheck_exec railcheck_config)

railcheck_library(railcheck_fabric_maker SOURCES fabric_maker.cc)

railcheck_program(make-fabric SOURCES make_fabric_main.cc DEPS railcheck_fabric_maker CLI11::CLI11)
