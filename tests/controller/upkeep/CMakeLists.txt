railcheck_test(upkeep_test
  SOURCES calendar_test.cc draining_test.cc lookout_test.cc retention_test.cc standing_test.cc
          restart_test.cc absence_test.cc sweep_test.cc watch_test.cc
  DEPS railcheck_test_support)
