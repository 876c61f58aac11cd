cmake_minimum_required(VERSION 3.22)
project(railcheck VERSION 0.1.0 LANGUAGES C CXX)

option(RAILCHECK_TESTS "Build the tests and benchmarks" ON)
option(RAILCHECK_FUZZ "Build only the fuzz targets, with clang; for ./dev fuzz" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Line tables give readable stacks and profiles for a fraction of the compile time of full -g.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

# Most of a file's compile time goes on Protobuf's and Abseil's headers, so files are compiled in
# batches. Names that are private to a file must therefore differ within a target.
option(CMAKE_UNITY_BUILD "Compile several files at once" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 8)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

if(RAILCHECK_FUZZ)
  add_subdirectory(tests/fuzz)
  return()
endif()

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(agent)
add_subdirectory(agent/frontend)
add_subdirectory(controller)
add_subdirectory(sim)
add_subdirectory(cli)
include(cmake/bundle.cmake)
include(cmake/install.cmake)
if(RAILCHECK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
