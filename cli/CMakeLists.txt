railcheck_program(railcheck
  SOURCES client.cc conclusion.cc fabric_commands.cc main.cc progress_view.cc query_commands.cc
          run_command.cc simulate_command.cc
  DEPS railcheck_sim railcheck_fabric_file railcheck_grpc railcheck_transport CLI11::CLI11)
