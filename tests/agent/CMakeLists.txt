railcheck_library(railcheck_fake_verbs
  SOURCES fake_queues.cc fake_verbs.cc
  DEPS railcheck_agent_verbs)

railcheck_test(agent_test
  SOURCES audit_pci_test.cc audit_test.cc connection_test.cc controller_link_test.cc fake_kernel.cc
          formats_test.cc inspect_test.cc parts_test.cc survey_test.cc tracer_test.cc turn_test.cc
          two_hosts.cc
  DEPS railcheck_agent_inspect railcheck_agent_link railcheck_fake_verbs railcheck_transport)

target_sources(agent_test PRIVATE busy_test.cc heartbeat_test.cc ring_test.cc under_load_test.cc
                                  watch_test.cc)

# An agent loads it in place of NVIDIA's with LD_LIBRARY_PATH=build/tests/stand-in.
add_library(stand_in_cuda SHARED stand_in_cuda.cc)
target_compile_options(stand_in_cuda PRIVATE -Wall -Wextra -Werror)
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/stand-in)
target_sources(agent_test PRIVATE gpu_memory_test.cc)
target_link_libraries(agent_test PRIVATE stand_in_cuda)
