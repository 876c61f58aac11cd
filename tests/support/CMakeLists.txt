railcheck_library(railcheck_test_support
  SOURCES made_fabric.cc reports.cc
  DEPS railcheck_fabric_maker railcheck_sim)
