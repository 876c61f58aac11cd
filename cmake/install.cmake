# What `cmake --install` installs. Each program is a component, which becomes a package.
# The folders are fixed, not GNUInstallDirs': the programs find lib/railcheck from their own bin.
set(RAILCHECK_MANUALS ${PROJECT_BINARY_DIR}/man CACHE PATH
  "A build for another machine cannot run its programs, so it names the man folder of one for this")
set(manuals ${RAILCHECK_MANUALS})
file(GLOB manual_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/deploy/man/*)
add_custom_target(installable ALL)
add_dependencies(installable agent_tarball)

# A program, with the man pages and completions that its own --help gives.
function(install_program name section)
  add_dependencies(installable ${name})
  if(NOT CMAKE_CROSSCOMPILING)
    set(outputs ${name}/${name}.${section} ${name}.bash ${name}.zsh ${name}.fish)
    list(TRANSFORM outputs PREPEND ${manuals}/)
    add_custom_command(OUTPUT ${outputs}
      COMMAND ${PROJECT_SOURCE_DIR}/deploy/man/generate $<TARGET_FILE:${name}> ${section} ${manuals}
      DEPENDS ${name} ${manual_sources}
      COMMENT "Generating the man pages and completions of ${name}"
      VERBATIM)
    add_custom_target(${name}_manuals DEPENDS ${outputs})
    add_dependencies(installable ${name}_manuals)
  endif()

  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${name})
  install(TARGETS ${name} DESTINATION bin)
  install(DIRECTORY ${manuals}/${name}/ DESTINATION share/man/man${section})
  install(FILES ${manuals}/${name}.bash DESTINATION share/bash-completion/completions RENAME ${name})
  install(FILES ${manuals}/${name}.zsh DESTINATION share/zsh/site-functions RENAME _${name})
  install(FILES ${manuals}/${name}.fish DESTINATION share/fish/vendor_completions.d)
endfunction()

# A unit, its user, and a sample of its settings; nothing is written to /etc.
function(install_service name)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${name})
  set(source ${PROJECT_SOURCE_DIR}/deploy/systemd/${name})
  install(FILES ${source}.sysusers DESTINATION lib/sysusers.d RENAME ${name}.conf)
  install(FILES ${source}.default DESTINATION share/railcheck/default RENAME ${name})
  install(FILES ${source}.service DESTINATION lib/systemd/system)
  # `cmake --install --prefix` can still change where the program is.
  string(CONFIGURE [[
    get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
    file(READ "@source@.service" unit)
    string(REPLACE "ExecStart=/usr/bin/@name@" "ExecStart=\"${prefix}/bin/@name@\"" unit "${unit}")
    file(WRITE "$ENV{DESTDIR}${prefix}/lib/systemd/system/@name@.service" "${unit}")
  ]] code @ONLY)
  install(CODE "${code}")
endfunction()

install_program(railcheck-agent 8)
install_service(railcheck-agent)

install_program(railcheck-controller 8)
install_service(railcheck-controller)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME railcheck-controller)
install(PROGRAMS deploy/slurm/railcheck-drain deploy/kubernetes/railcheck-cordon DESTINATION bin)
install(DIRECTORY dashboards/grafana dashboards/json dashboards/prometheus
  DESTINATION share/railcheck/dashboards PATTERN *_test.yaml EXCLUDE)

install_program(railcheck 1)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME railcheck)
install(PROGRAMS deploy/slurm/railcheck-epilog DESTINATION bin)
install(FILES deploy/slurm/railcheck-epilog.default DESTINATION share/railcheck/default
  RENAME railcheck-epilog)
install(FILES ${agent_tarball} DESTINATION lib/railcheck)
install(FILES README.md DESTINATION share/doc/railcheck)
install(DIRECTORY docs DESTINATION share/doc/railcheck)
install(DIRECTORY deploy/examples DESTINATION share/railcheck OPTIONAL)
install(DIRECTORY deploy/slurm/ DESTINATION share/railcheck/examples FILES_MATCHING PATTERN *.sbatch)
