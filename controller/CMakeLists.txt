# railcheck_folder(FOLDER [SOURCES file...] DEPS target...): the library railcheck_FOLDER.
function(railcheck_folder folder)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  railcheck_library(railcheck_${folder} SOURCES ${sources} ${ARG_SOURCES} DEPS ${ARG_DEPS})
endfunction()

# The scripts share one scope, in this order.
set(page_scripts basics.js data.js tables.js coverage.js repairs.js findings.js parts.js maps.js
  heatmaps.js charts.js appendix.js search.js main.js)
list(TRANSFORM page_scripts PREPEND report/page/)
railcheck_embed(page_assets.cc HEADER controller/report/page_assets.h
  kPageHtml report/page/report.html
  kCommonCss report/page/common.css
  kReportCss report/page/report.css
  kPageScript "${page_scripts}")
railcheck_embed(live_assets.cc HEADER controller/server/pages/live_assets.h
  kPagesCss server/pages/pages.css
  kLiveScript server/pages/live.js)

railcheck_folder(config DEPS railcheck_common railcheck_proto PkgConfig::yaml PkgConfig::cabling)
# cgraph's headers define macros with everyday names.
set_source_files_properties(config/cabling_dot.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
railcheck_folder(topology DEPS railcheck_common railcheck_proto)
railcheck_folder(paths DEPS railcheck_topology)
railcheck_folder(diagnosis DEPS railcheck_paths)
railcheck_folder(checks DEPS railcheck_diagnosis)
railcheck_folder(stages DEPS railcheck_checks)
railcheck_folder(results DEPS railcheck_stages)
railcheck_folder(store DEPS railcheck_results PkgConfig::sqlite)
railcheck_folder(report
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/page_assets.cc
  DEPS railcheck_store OpenSSL::Crypto ZLIB::ZLIB)
railcheck_folder(switches
  DEPS railcheck_config railcheck_gnmi railcheck_transport PkgConfig::netsnmp)
# net-snmp's headers define macros with everyday names.
set_source_files_properties(switches/snmp_client.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
railcheck_folder(exec DEPS railcheck_config railcheck_report)
railcheck_folder(monitor DEPS railcheck_exec)
railcheck_folder(ops DEPS railcheck_monitor)
railcheck_folder(discover DEPS railcheck_exec)
railcheck_folder(server
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/live_assets.cc
  DEPS railcheck_discover railcheck_ops railcheck_switches railcheck_grpc railcheck_transport
       older_abseil PkgConfig::prometheus ${GRPC_REFLECTION} OpenSSL::SSL)
# Asio is slow to compile, so only these files have it.
set_source_files_properties(server/agent_service.cc server/http_server.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS BOOST_ASIO_NO_DEPRECATED)

railcheck_program(railcheck-controller SOURCES main.cc DEPS ${ALLOCATOR} railcheck_server PkgConfig::cli11)
