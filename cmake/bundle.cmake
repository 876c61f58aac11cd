# Lets the programs run from a tarball that holds their libraries, and builds the agent's.
set(railcheck_programs railcheck railcheck-agent railcheck-controller)
set(packaging ${PROJECT_SOURCE_DIR}/tools/packaging)

add_library(railcheck_bundled_openssl OBJECT deploy/tarball/no_host_openssl_config.cc)
target_link_libraries(railcheck_bundled_openssl PRIVATE railcheck_defaults OpenSSL::Crypto ${CMAKE_DL_LIBS})
add_library(railcheck_bundled_hwloc OBJECT deploy/tarball/no_hwloc_plugins.cc)
target_link_libraries(railcheck_bundled_hwloc PRIVATE railcheck_defaults)
target_link_libraries(railcheck-agent PRIVATE railcheck_bundled_hwloc)

# Only tarballs and packages have libraries in those folders. Unlike RUNPATH, RPATH also holds for
# the libraries' own needs, and comes before a job's LD_LIBRARY_PATH.
foreach(program IN LISTS railcheck_programs)
  set_target_properties(${program} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON
    INSTALL_RPATH "$ORIGIN/../lib/railcheck")
  target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
  target_link_libraries(${program} PRIVATE railcheck_bundled_openssl)
endforeach()
set_target_properties(railcheck-agent PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib/railcheck-agent;$ORIGIN/../lib/railcheck")

list(JOIN CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES : search_path)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/bundle_settings.sh @ONLY CONTENT [[
machine=@CMAKE_SYSTEM_PROCESSOR@
environment='@RAILCHECK_ENVIRONMENT@'
search_path='@search_path@'
export AR='@CMAKE_AR@' READELF='@CMAKE_READELF@' STRIP='@CMAKE_STRIP@'
]])

set(agent_tarball ${PROJECT_BINARY_DIR}/lib/railcheck/agent.tar.gz)
add_custom_command(OUTPUT ${agent_tarball}
  COMMAND ${packaging}/agent-tarball ${PROJECT_BINARY_DIR} ${agent_tarball}
  DEPENDS railcheck-agent ${packaging}/agent-tarball ${packaging}/bundle ${packaging}/host_libraries.sh
  VERBATIM)
add_custom_target(agent_tarball ALL DEPENDS ${agent_tarball})
