railcheck_embed(launch_scripts.cc HEADER cli/launch/scripts.h
  kEnterScript launch/enter.sh
  kHostScript launch/host.sh)
set(launch_scripts ${CMAKE_CURRENT_BINARY_DIR}/launch_scripts.cc)
set_source_files_properties(${launch_scripts} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The first three include CLI11, which is slow to compile, and so share a batch.
railcheck_program(railcheck
  SOURCES grammar.cc launch/launch_flags.cc main.cc
          authority.cc backup_command.cc certs_command.cc interruption.cc progress_view.cc
          client.cc conclusion.cc discover_command.cc fabric_commands.cc query_commands.cc
          run_command.cc simulate_command.cc switch_check.cc topology_command.cc upkeep_commands.cc
          launch/agent_tarballs.cc launch/briefing.cc launch/failure_text.cc launch/launch_commands.cc
          launch/rendezvous.cc launch/ssh_launcher.cc launch/temporary_controller.cc
          launch/agent_launcher.cc launch/session.cc launch/slurm_launcher.cc allocator.cc
          explain_command.cc hold_command.cc optics_command.cc
          ${launch_scripts}
  DEPS railcheck_sim railcheck_config railcheck_topology railcheck_switches railcheck_grpc
       PkgConfig::cli11 ${ALLOCATOR})
