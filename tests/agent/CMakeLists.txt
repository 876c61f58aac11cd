railcheck_library(railcheck_fake_verbs
  SOURCES fake_queues.cc fake_verbs.cc
  DEPS railcheck_agent_verbs)

file(GLOB tests CONFIGURE_DEPENDS *_test.cc)
railcheck_test(agent_test
  SOURCES ${tests} two_hosts.cc
  DEPS railcheck_agent_inspect railcheck_agent_link railcheck_fake_kernel railcheck_fake_verbs
       railcheck_transport)

function(stand_in_library target name version)
  add_library(${target} SHARED ${target}.cc)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Werror)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/stand-in)
  target_link_libraries(agent_test PRIVATE ${target})
endfunction()

# An agent loads these in place of NVIDIA's and AMD's with LD_LIBRARY_PATH=build/tests/stand-in.
stand_in_library(stand_in_cuda cuda 1)
stand_in_library(stand_in_rocm amdhip64 7)
# Under a name of its own, so that it never takes the place of the real provider.
stand_in_library(stand_in_mlx5 stand_in_mlx5 1)
target_include_directories(stand_in_mlx5 SYSTEM PRIVATE ${ibverbs_INCLUDE_DIRS})
