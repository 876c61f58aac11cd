railcheck_test(frontend_test
  SOURCES facts_test.cc loopback_agent.cc probes_test.cc ../two_hosts.cc
  DEPS railcheck_agent_frontend railcheck_fake_kernel railcheck_fake_verbs)
