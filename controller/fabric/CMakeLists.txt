railcheck_library(railcheck_fabric_file
  SOURCES cabling.cc cabling_dot.cc cabling_file.cc cabling_rows.cc cabling_sheet.cc csv.cc
          dot_lexer.cc expectations.cc fabric_file.cc host_specs.cc ip_address.cc settings.cc
          spreadsheet_damage.cc upkeep_keys.cc waivers_file.cc yaml_reader.cc yaml_tree.cc
  DEPS railcheck_common railcheck_proto PkgConfig::yaml)
