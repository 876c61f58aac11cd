railcheck_library(railcheck_sim
  SOURCES agents.cc fair_share.cc faults_file.cc network.cc port_facts.cc simulation.cc
          switch_cpus.cc traffic.cc
  DEPS railcheck_run railcheck_fabric_file)
