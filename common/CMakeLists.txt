railcheck_library(railcheck_common
  SOURCES child.cc file.cc host_finder.cc host_list.cc hostfile.cc json.cc log.cc names.cc
          problems.cc table.cc text.cc text_file.cc units.cc version.cc
  DEPS railcheck_proto spdlog::spdlog PkgConfig::utf8proc)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS RAILCHECK_VERSION="${PROJECT_VERSION}")

railcheck_library(railcheck_transport
  SOURCES certificate.cc served_certificate.cc transport.cc
  DEPS railcheck_common PkgConfig::grpc OpenSSL::Crypto $<TARGET_NAME_IF_EXISTS:absl::log_initialize>)
