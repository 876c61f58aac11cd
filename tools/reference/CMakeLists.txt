railcheck_program(reference_tables SOURCES reference_tables.cc DEPS railcheck_server)
set_target_properties(reference_tables PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
