railcheck_test(upkeep_test
  SOURCES sweep_scheduler_test.cc draining_test.cc job_detector_test.cc retention_test.cc fabric_health_test.cc
          restart_test.cc absence_test.cc sweep_test.cc watch_test.cc
  DEPS railcheck_test_support)
