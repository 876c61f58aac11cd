railcheck_benchmark(loop_bench
  SOURCES loop_bench.cc
  DEPS railcheck_fake_verbs benchmark::benchmark)
