# What every target of the project shares, and one function for each kind of target.
add_library(railcheck_defaults INTERFACE)
target_include_directories(railcheck_defaults INTERFACE ${PROJECT_SOURCE_DIR})
# Designated initializers leave fields at their defaults on purpose.
target_compile_options(railcheck_defaults INTERFACE
  -Wall -Wextra -Werror -Wno-missing-field-initializers)
target_link_libraries(railcheck_defaults INTERFACE
  absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::status
  absl::statusor absl::str_format absl::strings absl::synchronization absl::time Threads::Threads)

if(RAILCHECK_SANITIZE)
  set(unit_timeout 2400)
else()
  set(unit_timeout 300)
endif()

# railcheck_library(NAME SOURCES file... DEPS target...)
function(railcheck_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC railcheck_defaults ${ARG_DEPS})
endfunction()

# railcheck_program(NAME SOURCES file... DEPS target...)
function(railcheck_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE railcheck_defaults ${ARG_DEPS})
endfunction()

# railcheck_test(NAME SOURCES file... DEPS target...): one GoogleTest program, run by ctest.
function(railcheck_test name)
  railcheck_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)  # Halves the time that a test takes to compile.
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT ${unit_timeout})
endfunction()

# railcheck_benchmark(NAME SOURCES file... DEPS target...): run by ./dev bench, never by ctest.
function(railcheck_benchmark name)
  railcheck_program(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
endfunction()

# railcheck_embed(OUTPUT HEADER header NAME "file;..." ...): a source file that defines each NAME as
# the text of its files. An edit to one of them configures the build again.
function(railcheck_embed output)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "HEADER" "")
  set(source "#include \"${ARG_HEADER}\"\n")
  foreach(index RANGE 3 ${ARGC} 2)
    math(EXPR next "${index} + 1")
    if(next GREATER_EQUAL ARGC)
      break()
    endif()
    string(APPEND source "const char railcheck::${ARGV${index}}[] = R\"embedded(")
    foreach(path IN LISTS ARGV${next})
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
      file(READ ${path} text)
      string(APPEND source "${text}")
    endforeach()
    string(APPEND source ")embedded\";\n")
  endforeach()
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${output}.new "${source}")
  file(COPY_FILE ${CMAKE_CURRENT_BINARY_DIR}/${output}.new ${CMAKE_CURRENT_BINARY_DIR}/${output}
    ONLY_IF_DIFFERENT)
endfunction()

# railcheck_test_needs(TEST program...): ./dev test leaves the test out, and says so, without them.
function(railcheck_test_needs test)
  list(TRANSFORM ARGN PREPEND needs-)
  set_property(TEST ${test} APPEND PROPERTY LABELS ${ARGN})
endfunction()
