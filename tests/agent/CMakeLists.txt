railcheck_library(railcheck_fake_verbs
  SOURCES fake_queues.cc fake_verbs.cc
  DEPS railcheck_agent_verbs)

file(GLOB tests CONFIGURE_DEPENDS *_test.cc)
railcheck_test(agent_test
  SOURCES ${tests} fake_kernel.cc two_hosts.cc
  DEPS railcheck_agent_inspect railcheck_agent_link railcheck_fake_verbs railcheck_transport)

# An agent loads it in place of NVIDIA's with LD_LIBRARY_PATH=build/tests/stand-in.
add_library(stand_in_cuda SHARED stand_in_cuda.cc)
target_compile_options(stand_in_cuda PRIVATE -Wall -Wextra -Werror)
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/stand-in)
target_link_libraries(agent_test PRIVATE stand_in_cuda)
