# The builds of ./dev sanitize. Warnings are left to the ordinary build: with instrumented code,
# GCC sees values as uninitialised that are not.
if(RAILCHECK_SANITIZE STREQUAL "address")
  set(CMAKE_CXX_FLAGS_RELEASE
    "-Og -g1 -DNDEBUG -w -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS")
elseif(RAILCHECK_SANITIZE STREQUAL "thread")
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1 -DNDEBUG -w -fsanitize=thread")
  add_library(railcheck_tsan_libraries OBJECT tests/support/tsan_libraries.cc)
  set_target_properties(railcheck_tsan_libraries PROPERTIES POSITION_INDEPENDENT_CODE ON)
  link_libraries($<TARGET_OBJECTS:railcheck_tsan_libraries> ${CMAKE_DL_LIBS})
else()
  # Listed only so that it is linted.
  add_library(railcheck_tsan_libraries OBJECT EXCLUDE_FROM_ALL tests/support/tsan_libraries.cc)
  if(RAILCHECK_SANITIZE)
    message(FATAL_ERROR "RAILCHECK_SANITIZE is address or thread, not ${RAILCHECK_SANITIZE}")
  endif()
endif()
