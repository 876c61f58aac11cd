railcheck_library(railcheck_common
  SOURCES log.cc version.cc
  DEPS spdlog::spdlog)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS RAILCHECK_VERSION="${PROJECT_VERSION}")

railcheck_library(railcheck_transport SOURCES transport.cc DEPS PkgConfig::grpc)
