railcheck_library(railcheck_test_support
  SOURCES cluster.cc made_fabric.cc reports.cc
  DEPS railcheck_fabric_maker railcheck_sim railcheck_ops)
