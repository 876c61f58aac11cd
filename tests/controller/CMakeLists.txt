add_subdirectory(config)
add_subdirectory(ops)

railcheck_test(discover_test
  SOURCES discover_hosts_test.cc discover_uplinks_test.cc topology_test.cc
  DEPS railcheck_discover railcheck_topology railcheck_test_support)

railcheck_test(workloads_test
  SOURCES loads_test.cc long_runs_test.cc networks_test.cc
  DEPS railcheck_test_support)

railcheck_test(handover_test
  SOURCES comparison_test.cc documents_test.cc repairs_test.cc retest_test.cc
  DEPS railcheck_test_support)

railcheck_test(controller_test
  SOURCES checks_test.cc checks_unread_test.cc judge_test.cc plan_test.cc store_test.cc
    tracing_test.cc
  DEPS railcheck_test_support ${RAPIDCHECK})

railcheck_test(verdicts_test
  SOURCES coverage_test.cc localiser_test.cc routing_test.cc verdicts_test.cc
  DEPS railcheck_test_support)

railcheck_test(matrix_test SOURCES matrix_test.cc DEPS railcheck_test_support)

railcheck_test(switches_test
  SOURCES counter_window_test.cc gnmi_test.cc snmp_test.cc switch_runs_test.cc
  DEPS railcheck_test_support railcheck_test_switches)

railcheck_test(operator_test
  SOURCES event_loop_test.cc operator_calls_test.cc
  DEPS railcheck_server railcheck_test_support)

file(GLOB server_tests CONFIGURE_DEPENDS servers/*_test.cc)
railcheck_test(servers_test SOURCES ${server_tests} DEPS railcheck_test_support)

# The tools that it is preloaded into have no sanitizer's runtime.
add_library(stand_in_dcb SHARED ../support/stand_in_dcb.cc)
target_compile_options(stand_in_dcb PRIVATE
  -Wall -Wextra -Werror -Wno-missing-field-initializers -fno-sanitize=all)
target_link_options(stand_in_dcb PRIVATE -fno-sanitize=all)
set_target_properties(stand_in_dcb PROPERTIES LINK_LIBRARIES PkgConfig::mnl)

railcheck_test(advice_test SOURCES advised_commands_test.cc DEPS railcheck_test_support)
target_compile_definitions(advice_test PRIVATE STAND_IN_DCB="$<TARGET_FILE:stand_in_dcb>")
add_dependencies(advice_test stand_in_dcb)
railcheck_test_needs(advice_test dcb setpci)

railcheck_test(host_tests_test SOURCES host_tests_test.cc DEPS railcheck_test_support)
