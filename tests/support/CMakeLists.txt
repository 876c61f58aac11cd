railcheck_library(railcheck_test_support
  SOURCES cluster.cc made_fabric.cc reports.cc
  DEPS railcheck_fabric_maker railcheck_sim railcheck_ops)

railcheck_library(railcheck_test_switches
  SOURCES gnmi_dialects.cc gnmi_switch.cc snmp_records.cc
  DEPS railcheck_switches)

railcheck_program(replay_switch SOURCES replay_switch.cc DEPS railcheck_test_switches)
set_target_properties(replay_switch
  PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
