# It answers netlink for the simulated servers, and for the agent's tests.
railcheck_library(railcheck_fake_kernel SOURCES servers/fake_kernel.cc DEPS railcheck_agent_host)

railcheck_library(railcheck_sim_servers
  SOURCES servers/cable_end.cc servers/drivers.cc servers/pci_tree.cc servers/server_facts.cc
          servers/server_files.cc
  DEPS railcheck_fake_kernel)

railcheck_library(railcheck_sim
  SOURCES agents.cc agents_traces.cc agents_turns.cc congestion.cc fair_share.cc fault.cc
          faults_file.cc frontend.cc heartbeat_log.cc host_facts.cc latency.cc neighbours.cc
          network.cc port_facts.cc rings.cc routing.cc shared_pcie.cc simulation.cc streams.cc
          switch_cpus.cc switch_facts.cc traffic.cc turn.cc turn_reports.cc watchers.cc
          wire_counts.cc collectives.cc host_tests.cc storage.cc
  DEPS railcheck_exec railcheck_config railcheck_sim_servers)

railcheck_library(railcheck_fabric_maker SOURCES fabric_maker.cc)

railcheck_program(make-fabric SOURCES make_fabric_main.cc DEPS railcheck_fabric_maker PkgConfig::cli11)
