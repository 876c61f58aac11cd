railcheck_program(railcheck
  SOURCES client.cc conclusion.cc discover_command.cc fabric_commands.cc main.cc progress_view.cc
          query_commands.cc run_command.cc simulate_command.cc topology_command.cc upkeep_commands.cc
          authority.cc backup_command.cc certs_command.cc
  DEPS railcheck_sim railcheck_fabric_file railcheck_topology railcheck_grpc railcheck_transport
       CLI11::CLI11)
