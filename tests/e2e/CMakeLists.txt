railcheck_program(simulated_agents
  SOURCES simulated_agents.cc
  DEPS railcheck_sim railcheck_grpc railcheck_test_switches)
railcheck_program(simulated_hosts
  SOURCES simulated_hosts.cc ../support/simulated_host.cc ../support/simulated_world.cc
  DEPS railcheck_agent_link railcheck_agent_runner railcheck_sim railcheck_transport ${ALLOCATOR})
set_target_properties(simulated_agents simulated_hosts
  PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

foreach(name offline controller discover handover release upkeep monitoring tls restart survival switches host_tests manual chaos)
  add_test(NAME ${name}_e2e COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(${name}_e2e PROPERTIES LABELS e2e TIMEOUT 300)
endforeach()
set_tests_properties(chaos_e2e PROPERTIES LABELS slow TIMEOUT 900)
railcheck_test_needs(controller_e2e script)
railcheck_test_needs(monitoring_e2e prometheus)
railcheck_test_needs(restart_e2e ss)
railcheck_test_needs(switches_e2e prometheus snmpd)
railcheck_test_needs(tls_e2e ss)
