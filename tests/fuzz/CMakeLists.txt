# railcheck_fuzzer(NAME LIBRARIES target... SOURCES file... PROTOS name... DEPS target...)
#
# For ./dev fuzz, NAME_fuzz.cc is built under the sanitizers with SOURCES (paths from the project's
# root) and the messages of PROTOS only, and linked with the system libraries in DEPS. In any other
# build it is linked with the project's LIBRARIES, and ctest replays seeds/NAME through it.
function(railcheck_fuzzer name)
  cmake_parse_arguments(ARG "" "" "LIBRARIES;SOURCES;PROTOS;DEPS" ${ARGN})
  set(target ${name}_fuzz)
  if(RAILCHECK_FUZZ)
    list(TRANSFORM ARG_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
    foreach(proto ${ARG_PROTOS})
      fuzz_messages(${proto})
      list(APPEND ARG_DEPS ${proto}_messages)
    endforeach()
    railcheck_program(${target} SOURCES ${target}.cc ${ARG_SOURCES} DEPS ${ARG_DEPS} PkgConfig::utf8proc)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    railcheck_program(${target} SOURCES ${target}.cc DEPS railcheck_fuzz_replay ${ARG_LIBRARIES})
    set_target_properties(${target} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
    add_test(NAME ${target} COMMAND ${target} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
    set_tests_properties(${target} PROPERTIES LABELS unit TIMEOUT 300)
  endif()
endfunction()

# One .proto file as a library: under the sanitizers, but without the fuzzer's coverage counters.
# A target's PROTOS must also list the files that its own import.
function(fuzz_messages name)
  if(TARGET ${name}_messages)
    return()
  endif()
  set(out ${CMAKE_CURRENT_BINARY_DIR})
  if(NOT TARGET generated_messages)
    file(GLOB_RECURSE sources ${PROJECT_SOURCE_DIR}/proto/*.proto)
    list(TRANSFORM sources REPLACE ".*/proto/(.*)\\.proto" "${out}/\\1.pb.cc"
      OUTPUT_VARIABLE generated)
    list(TRANSFORM generated REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE headers)
    add_custom_command(OUTPUT ${generated} ${headers} DEPENDS ${sources}
      COMMAND ${PROTOC} -I ${PROJECT_SOURCE_DIR}/proto --cpp_out=${out} ${sources})
    add_custom_target(generated_messages DEPENDS ${generated})
  endif()
  set(folder railcheck/v1)
  if(name STREQUAL gnmi)
    set(folder gnmi)
  endif()
  add_library(${name}_messages OBJECT ${out}/${folder}/${name}.pb.cc)
  add_dependencies(${name}_messages generated_messages)
  target_include_directories(${name}_messages SYSTEM PUBLIC ${out})
  target_link_libraries(${name}_messages PUBLIC PkgConfig::protobuf)
endfunction()

if(RAILCHECK_FUZZ)
  # Debian's Abseil and Protobuf are not instrumented. Their layouts do not depend on ASan, but do
  # on NDEBUG, which the release flags therefore keep.
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all
    -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
else()
  railcheck_library(railcheck_fuzz_replay SOURCES replay_main.cc DEPS railcheck_common)
endif()

set(text_sources common/file.cc common/problems.cc common/text.cc common/text_file.cc
  common/units.cc)
railcheck_fuzzer(host_list LIBRARIES railcheck_common
  SOURCES ${text_sources} common/host_list.cc common/hostfile.cc)
railcheck_fuzzer(lldp LIBRARIES railcheck_agent_parsers
  SOURCES agent/host/lldp_frame.cc common/text.cc PROTOS host)
railcheck_fuzzer(eeprom LIBRARIES railcheck_agent_parsers
  SOURCES agent/host/eeprom.cc common/text.cc PROTOS host)

set(workbook_sources controller/config/workbook.cc controller/config/workbook_parts.cc)
railcheck_fuzzer(workbook LIBRARIES railcheck_config DEPS PkgConfig::cabling
  SOURCES ${text_sources} ${workbook_sources})
set(cabling_sources cable_row.cc cabling.cc cabling_dot.cc cabling_file.cc cabling_links.cc
  cabling_rows.cc cabling_sheet.cc csv.cc ip_address.cc planes.cc port_numbers.cc sheet_header.cc
  spreadsheet_damage.cc yaml_reader.cc yaml_tree.cc)
list(TRANSFORM cabling_sources PREPEND controller/config/)
railcheck_fuzzer(cabling LIBRARIES railcheck_config PROTOS fabric probe
  DEPS PkgConfig::cabling PkgConfig::yaml
  SOURCES ${text_sources} ${workbook_sources} ${cabling_sources} common/host_finder.cc
          common/host_list.cc)

set(facts_sources controller/switches/facts_builder.cc common/text.cc)
railcheck_fuzzer(gnmi LIBRARIES railcheck_switches PROTOS gnmi switch host fabric probe
  SOURCES ${facts_sources} controller/switches/gnmi_decoder.cc controller/switches/platforms.cc)
railcheck_fuzzer(snmp LIBRARIES railcheck_test_switches PROTOS switch host fabric probe
  SOURCES ${facts_sources} controller/switches/snmp_modules.cc controller/switches/snmp_tables.cc
          tests/support/snmp_records.cc)
