# Builds with the pinned environment in this file's folder. `create` puts it there.
set(RAILCHECK_ENVIRONMENT ${CMAKE_CURRENT_LIST_DIR})
file(STRINGS ${RAILCHECK_ENVIRONMENT}/machine machine)
if(NOT machine STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${machine})
endif()
set(CMAKE_C_COMPILER ${RAILCHECK_ENVIRONMENT}/tools/bin/${machine}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${RAILCHECK_ENVIRONMENT}/tools/bin/${machine}-conda-linux-gnu-g++)

# Nothing comes from this machine's own folders, nor from among the tools.
set(libraries ${RAILCHECK_ENVIRONMENT}/libraries)
set(CMAKE_FIND_ROOT_PATH ${libraries})
set(CMAKE_PREFIX_PATH ${libraries})
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_PROGRAM_PATH ${RAILCHECK_ENVIRONMENT}/tools/bin)
set(CMAKE_IGNORE_PATH ${libraries}/bin)
set(ENV{PKG_CONFIG_PATH} "")
set(ENV{PKG_CONFIG_LIBDIR} ${libraries}/lib/pkgconfig:${libraries}/share/pkgconfig)

# The kernel's headers there are newer than the sysroot's.
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${libraries}/include)
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${libraries}/include)
# GCC 14 says this of Abseil's InlinedVector, which copies its unused room on purpose.
set(CMAKE_CXX_FLAGS_INIT -Wno-maybe-uninitialized)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${libraries}/lib -Wl,--disable-new-dtags,-rpath,${libraries}/lib")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
