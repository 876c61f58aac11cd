# The libraries are Debian 12's (tools/packages.sh) or the pinned environment's (tools/environment).
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl REQUIRED)
find_package(spdlog REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_path(BOOST_HEADERS boost/beast.hpp REQUIRED)  # Asio and Beast have no libraries.
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

# These ship CMake files that are empty or pull in packages that railcheck does not use.
pkg_check_modules(cli11 REQUIRED IMPORTED_TARGET CLI11)
pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET protobuf)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(ibverbs REQUIRED IMPORTED_TARGET libibverbs)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(mnl REQUIRED IMPORTED_TARGET libmnl)
pkg_check_modules(netsnmp REQUIRED IMPORTED_TARGET netsnmp)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(cabling REQUIRED IMPORTED_TARGET libcgraph libzip pugixml)

# Newer Abseil deprecates the only forms that Debian's has of MutexLock and HexStringToBytes.
add_library(older_abseil INTERFACE)
if(absl_VERSION GREATER 20250512)
  target_compile_options(older_abseil INTERFACE -Wno-deprecated-declarations)
endif()

# The controller and the simulator make and free millions of small messages, which takes glibc's
# allocator a third of their time. Sanitizers bring their own.
if(NOT RAILCHECK_SANITIZE AND NOT RAILCHECK_FUZZ)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  set(ALLOCATOR PkgConfig::jemalloc ${CMAKE_DL_LIBS})
endif()

if(RAILCHECK_TESTS)
  find_package(GTest REQUIRED)
  find_library(RAPIDCHECK rapidcheck REQUIRED)
  find_package(benchmark QUIET)  # Only ./dev bench needs it.
endif()
