railcheck_test(sim_test SOURCES sim_test.cc DEPS railcheck_test_support)
