# Lets the programs run from a tarball that holds their libraries, and builds the agent's.
set(railcheck_programs railcheck railcheck-agent railcheck-controller)
set(packaging ${PROJECT_SOURCE_DIR}/tools/packaging)

add_library(railcheck_bundled_openssl OBJECT deploy/tarball/no_host_openssl_config.cc)
target_link_libraries(railcheck_bundled_openssl PRIVATE railcheck_defaults OpenSSL::Crypto ${CMAKE_DL_LIBS})
add_library(railcheck_bundled_hwloc OBJECT deploy/tarball/no_hwloc_plugins.cc)
target_link_libraries(railcheck_bundled_hwloc PRIVATE railcheck_defaults)
target_link_libraries(railcheck-agent PRIVATE railcheck_bundled_hwloc)

# Only a tarball has libraries in that folder, so the same program serves the packages too. Unlike
# RUNPATH, RPATH also holds for the libraries' own needs, and comes before a job's LD_LIBRARY_PATH.
set_target_properties(${railcheck_programs} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/railcheck"
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
foreach(program IN LISTS railcheck_programs)
  target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
  target_link_libraries(${program} PRIVATE railcheck_bundled_openssl)
endforeach()

set(agent_tarball ${PROJECT_BINARY_DIR}/lib/railcheck/agent.tar.gz)
add_custom_command(OUTPUT ${agent_tarball}
  COMMAND ${packaging}/agent-tarball $<TARGET_FILE:railcheck-agent> ${agent_tarball}
  DEPENDS railcheck-agent ${packaging}/agent-tarball ${packaging}/bundle ${packaging}/host_libraries.sh
  VERBATIM)
add_custom_target(agent_tarball ALL DEPENDS ${agent_tarball})
