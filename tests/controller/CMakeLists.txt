add_subdirectory(fabric)

railcheck_test(controller_test
  SOURCES checks_test.cc judge_test.cc plan_test.cc store_test.cc
  DEPS railcheck_test_support rapidcheck)
