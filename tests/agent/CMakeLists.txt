railcheck_library(railcheck_fake_verbs
  SOURCES fake_queues.cc fake_verbs.cc
  DEPS railcheck_agent_verbs)

railcheck_test(agent_test
  SOURCES audit_test.cc connection_test.cc controller_link_test.cc fake_kernel.cc formats_test.cc
          parts_test.cc tracer_test.cc turn_test.cc two_hosts.cc
  DEPS railcheck_agent_inspect railcheck_agent_link railcheck_fake_verbs railcheck_transport)

target_sources(agent_test PRIVATE heartbeat_test.cc ring_test.cc under_load_test.cc)
