railcheck_test(sim_test
  SOURCES rig.cc routing_test.cc sim_test.cc workloads_test.cc
  DEPS railcheck_test_support)
