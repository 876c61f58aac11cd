# Not for ctest: it needs hardware, and fails without.
railcheck_benchmark(nvidia_gpu_test
  SOURCES nvidia_gpu_test.cc nvidia_host_tests_test.cc
  DEPS railcheck_agent_verbs GTest::gmock GTest::gtest_main)
add_dependencies(nvidia_gpu_test railcheck-agent)
