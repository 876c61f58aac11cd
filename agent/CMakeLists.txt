set(dispatch_sources control/dispatcher.cc control/gather.cc control/rails.cc
  control/run_guard.cc control/task_queue.cc control/upkeep.cc)
set(parser_sources host/eeprom.cc host/lldp_frame.cc host/lldp_memory.cc)
set(link_sources control/controller_link.cc control/lease.cc)
file(GLOB inspect_sources CONFIGURE_DEPENDS inspect/*.cc)
file(GLOB host_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} host/*.cc)
list(REMOVE_ITEM host_sources ${parser_sources})
file(GLOB verbs_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  verbs/*.cc probe/*.cc control/*.cc)
set(runner_sources child/progress.cc control/host_test_runner.cc)
list(REMOVE_ITEM verbs_sources ${dispatch_sources} ${link_sources} ${runner_sources} verbs/gid.cc
  verbs/problem.cc)
file(GLOB child_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} child/*.cc)
list(REMOVE_ITEM child_sources ${runner_sources})

# Errors that carry an outcome.
railcheck_library(railcheck_agent_problem
  SOURCES verbs/problem.cc
  DEPS railcheck_proto absl::cord)

# What a backend without verbs needs as well.
railcheck_library(railcheck_agent_dispatch
  SOURCES ${dispatch_sources}
  DEPS railcheck_common railcheck_agent_problem)

# The parsers of what switches and modules say. They do no I/O.
railcheck_library(railcheck_agent_parsers
  SOURCES ${parser_sources}
  DEPS railcheck_common railcheck_proto)

# The readers of a host's facts. The simulator runs them too, so they must not need libibverbs.
railcheck_library(railcheck_agent_host
  SOURCES ${host_sources} verbs/gid.cc
  DEPS railcheck_agent_parsers railcheck_agent_problem PkgConfig::mnl)

# Starts and follows the child process of a host test.
railcheck_library(railcheck_agent_runner
  SOURCES ${runner_sources}
  DEPS railcheck_common ${CMAKE_DL_LIBS})

railcheck_library(railcheck_agent_verbs
  SOURCES ${verbs_sources}
  DEPS railcheck_agent_dispatch railcheck_agent_host railcheck_agent_runner PkgConfig::hwloc
       PkgConfig::ibverbs)

railcheck_library(railcheck_agent_child
  SOURCES ${child_sources}
  DEPS railcheck_agent_verbs)

railcheck_library(railcheck_agent_inspect
  SOURCES ${inspect_sources}
  DEPS railcheck_agent_verbs)

railcheck_library(railcheck_agent_link
  SOURCES ${link_sources}
  DEPS railcheck_agent_dispatch railcheck_grpc)

railcheck_program(railcheck-agent
  SOURCES main.cc
  DEPS railcheck_agent_child railcheck_agent_inspect railcheck_agent_link railcheck_transport
       PkgConfig::cli11)
