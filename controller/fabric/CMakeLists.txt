railcheck_library(railcheck_fabric_file
  SOURCES cabling.cc cabling_file.cc csv.cc fabric_file.cc host_specs.cc ip_address.cc problems.cc
          settings.cc text_file.cc yaml_reader.cc yaml_tree.cc
  DEPS railcheck_common railcheck_proto PkgConfig::yaml)
