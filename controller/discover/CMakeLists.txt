railcheck_library(railcheck_discover
  SOURCES discovery.cc found_files.cc found_names.cc found_uplinks.cc host_cables.cc nic_choice.cc
          path_survey.cc plane_finder.cc rail_choice.cc switch_graph.cc
  DEPS railcheck_fabric_file)
