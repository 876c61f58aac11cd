railcheck_benchmark(loop_bench
  SOURCES loop_bench.cc
  DEPS railcheck_fake_verbs benchmark::benchmark)

railcheck_benchmark(watch_bench SOURCES watch_bench.cc DEPS railcheck_test_support)

railcheck_benchmark(bare_exchange
  SOURCES bare_exchange.cc
  DEPS railcheck_grpc railcheck_transport ${ALLOCATOR})
