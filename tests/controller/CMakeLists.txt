add_subdirectory(fabric)

railcheck_test(discover_test
  SOURCES discover_test.cc
  DEPS railcheck_discover railcheck_topology railcheck_test_support)

railcheck_test(controller_test
  SOURCES checks_test.cc judge_test.cc plan_test.cc store_test.cc
  DEPS railcheck_test_support rapidcheck)
