set(dispatch_sources verbs/problem.cc control/dispatcher.cc control/gather.cc control/rails.cc
  control/run_guard.cc control/task_queue.cc control/upkeep.cc)
set(parser_sources host/eeprom.cc host/lldp_frame.cc host/lldp_memory.cc)
set(link_sources control/controller_link.cc control/lease.cc)
file(GLOB inspect_sources CONFIGURE_DEPENDS inspect/*.cc)
file(GLOB verbs_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  verbs/*.cc probe/*.cc host/*.cc control/*.cc)
list(REMOVE_ITEM verbs_sources ${dispatch_sources} ${parser_sources} ${link_sources})

# What a backend without verbs needs as well: the dispatcher, and errors that carry an outcome.
railcheck_library(railcheck_agent_dispatch
  SOURCES ${dispatch_sources}
  DEPS railcheck_common railcheck_proto absl::cord)

# The parsers of what switches and modules say. They do no I/O.
railcheck_library(railcheck_agent_parsers
  SOURCES ${parser_sources}
  DEPS railcheck_common railcheck_proto)

railcheck_library(railcheck_agent_verbs
  SOURCES ${verbs_sources}
  DEPS railcheck_agent_dispatch railcheck_agent_parsers PkgConfig::hwloc PkgConfig::ibverbs
       PkgConfig::mnl ${CMAKE_DL_LIBS})

railcheck_library(railcheck_agent_inspect
  SOURCES ${inspect_sources}
  DEPS railcheck_agent_verbs)

railcheck_library(railcheck_agent_link
  SOURCES ${link_sources}
  DEPS railcheck_agent_dispatch railcheck_grpc)

railcheck_program(railcheck-agent
  SOURCES main.cc
  DEPS railcheck_agent_inspect railcheck_agent_link railcheck_transport CLI11::CLI11)
