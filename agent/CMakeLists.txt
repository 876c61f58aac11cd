# What a backend without verbs needs as well: the dispatcher, and errors that carry an outcome.
railcheck_library(railcheck_agent_dispatch
  SOURCES verbs/problem.cc control/dispatcher.cc control/gather.cc control/task_queue.cc
  DEPS railcheck_common railcheck_proto absl::cord)

railcheck_library(railcheck_agent_verbs
  SOURCES
    verbs/buffer_pool.cc verbs/connection.cc verbs/device.cc verbs/event_watcher.cc verbs/gid.cc
    verbs/payload.cc verbs/plain_words.cc verbs/queue_pair.cc verbs/verbs.cc
    probe/bandwidth.cc probe/cycle_clock.cc probe/flow.cc probe/latency_samples.cc
    probe/passive_target.cc probe/placement.cc probe/probes.cc probe/read_latency.cc
    probe/trace_socket.cc probe/tracer.cc probe/worker.cc probe/write_latency.cc
    host/bond_counters.cc host/driver_statistics.cc host/loss_counters.cc host/routes.cc
    host/sysfs.cc
    control/port_turn.cc control/verbs_host.cc control/verbs_port.cc
  DEPS railcheck_agent_dispatch PkgConfig::hwloc PkgConfig::ibverbs PkgConfig::mnl)

railcheck_library(railcheck_agent_link
  SOURCES control/controller_link.cc
  DEPS railcheck_agent_dispatch railcheck_grpc)

railcheck_program(railcheck-agent
  SOURCES main.cc
  DEPS railcheck_agent_link railcheck_agent_verbs railcheck_transport CLI11::CLI11)
