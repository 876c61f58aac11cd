file(GLOB upkeep_tests CONFIGURE_DEPENDS *_test.cc)
railcheck_test(upkeep_test SOURCES ${upkeep_tests} DEPS railcheck_test_support)
