if(benchmark_FOUND)
  railcheck_benchmark(loop_bench
    SOURCES loop_bench.cc
    DEPS railcheck_fake_verbs benchmark::benchmark)
endif()

railcheck_benchmark(watch_bench SOURCES watch_bench.cc DEPS railcheck_test_support)

railcheck_benchmark(bare_exchange
  SOURCES bare_exchange.cc
  DEPS railcheck_grpc railcheck_transport ${ALLOCATOR})
