railcheck_test(child_test SOURCES child_test.cc DEPS railcheck_agent_runner railcheck_agent_child)
add_dependencies(child_test railcheck-agent stand_in_cuda stand_in_rocm)

# Only the agent's children load these.
function(child_stand_in target source name)
  add_library(${target} SHARED ${source}.cc)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Werror -Wno-missing-field-initializers)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} ${ARGN}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/stand-in)
  add_dependencies(child_test ${target})
endfunction()

child_stand_in(stand_in_nvml stand_in_nvml nvidia-ml SOVERSION 1)
child_stand_in(stand_in_nccl stand_in_nccl nccl SOVERSION 2)
child_stand_in(stand_in_rccl stand_in_nccl rccl SOVERSION 1)
child_stand_in(stand_in_amd_smi stand_in_amd_smi amd_smi)
