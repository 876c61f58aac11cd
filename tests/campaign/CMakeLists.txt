railcheck_library(railcheck_campaign
  SOURCES audit_faults.cc host_faults.cc oracle.cc routing_scenarios.cc scenarios.cc score.cc
    server_faults.cc
  DEPS railcheck_sim railcheck_test_support)

railcheck_benchmark(campaign_bench SOURCES campaign_bench.cc DEPS railcheck_campaign)
railcheck_benchmark(routing_bench SOURCES routing_bench.cc DEPS railcheck_campaign)

railcheck_test(campaign_test SOURCES campaign_test.cc DEPS railcheck_campaign)

railcheck_test(month_test SOURCES month.cc month_oracle.cc month_test.cc DEPS railcheck_test_support)
set_tests_properties(month_test PROPERTIES LABELS slow TIMEOUT 900)
