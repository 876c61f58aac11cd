# What a backend without verbs needs as well: the dispatcher, and errors that carry an outcome.
railcheck_library(railcheck_agent_dispatch
  SOURCES verbs/problem.cc control/dispatcher.cc control/gather.cc control/rails.cc
          control/run_guard.cc control/task_queue.cc control/upkeep.cc
  DEPS railcheck_common railcheck_proto absl::cord)

# The parsers of what switches and modules say. They do no I/O.
railcheck_library(railcheck_agent_parsers
  SOURCES host/eeprom.cc host/lldp_frame.cc host/lldp_memory.cc
  DEPS railcheck_common railcheck_proto)

railcheck_library(railcheck_agent_verbs
  SOURCES
    verbs/buffer_pool.cc verbs/connection.cc verbs/connection_shape.cc verbs/device.cc
    verbs/event_watcher.cc verbs/gid.cc verbs/gpu.cc verbs/payload.cc verbs/plain_words.cc
    verbs/queue_pair.cc verbs/registered_memory.cc verbs/verbs.cc
    probe/bandwidth.cc probe/session_end.cc probe/arrival_counter.cc
    probe/cycle_clock.cc probe/flow.cc probe/heartbeat.cc
    probe/heartbeat_log.cc probe/latency_samples.cc probe/passive_target.cc probe/placement.cc
    probe/probes.cc probe/read_latency.cc probe/ring_initiator.cc probe/ring_sums.cc
    probe/ring_target.cc
    probe/trace_socket.cc probe/tracer.cc probe/worker.cc probe/write_latency.cc
    host/audit.cc host/bond_counters.cc host/counter_names.cc host/counters.cc
    host/driver_statistics.cc host/ethtool.cc host/files.cc host/gpus.cc host/ip_setup.cc
    host/kernel.cc host/lldp_listener.cc host/loss_counters.cc host/netlink.cc host/pci.cc
    host/port_basics.cc host/port_users.cc host/processes.cc host/qos.cc host/routes.cc
    host/sysfs.cc host/traffic.cc host/unknowns.cc host/wires.cc
    control/nearest_gpu.cc control/port_turn.cc control/verbs_host.cc control/verbs_port.cc
    control/verbs_watch.cc control/probe_sessions.cc control/watch_ports.cc
  DEPS railcheck_agent_dispatch railcheck_agent_parsers PkgConfig::hwloc PkgConfig::ibverbs
       PkgConfig::mnl ${CMAKE_DL_LIBS})

railcheck_library(railcheck_agent_inspect
  SOURCES inspect/inspect.cc inspect/json.cc inspect/tables.cc
  DEPS railcheck_agent_verbs)

railcheck_library(railcheck_agent_link
  SOURCES control/controller_link.cc control/lease.cc
  DEPS railcheck_agent_dispatch railcheck_grpc)

railcheck_program(railcheck-agent
  SOURCES main.cc
  DEPS railcheck_agent_inspect railcheck_agent_link railcheck_transport CLI11::CLI11)
