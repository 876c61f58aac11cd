# Messages and gRPC stubs are separate libraries, so that most of the project never sees gRPC.
set(out ${CMAKE_CURRENT_BINARY_DIR})

function(generate name suffix)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto)
  add_custom_command(
    OUTPUT ${out}/${name}.${suffix}.cc ${out}/${name}.${suffix}.h
    COMMAND ${PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN} ${source}
    DEPENDS ${source})
endfunction()

set(grpc_flags --grpc_out=${out} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
foreach(name probe host host_test switch agent fabric report details store upkeep explanation optics
             operator plan bundle)
  generate(railcheck/v1/${name} pb --cpp_out=${out})
  list(APPEND messages ${out}/railcheck/v1/${name}.pb.cc)
endforeach()
foreach(name agent operator)
  generate(railcheck/v1/${name} grpc.pb ${grpc_flags})
  list(APPEND stubs ${out}/railcheck/v1/${name}.grpc.pb.cc)
endforeach()
generate(gnmi/gnmi pb --cpp_out=${out})
generate(gnmi/gnmi grpc.pb ${grpc_flags})

set(CMAKE_UNITY_BUILD OFF)  # Generated files define the same private names.
add_library(railcheck_proto STATIC ${messages})
target_include_directories(railcheck_proto SYSTEM PUBLIC ${out})
target_link_libraries(railcheck_proto PUBLIC PkgConfig::protobuf)

add_library(railcheck_grpc STATIC ${stubs})
target_link_libraries(railcheck_grpc PUBLIC railcheck_proto PkgConfig::grpc)

add_library(railcheck_gnmi STATIC ${out}/gnmi/gnmi.pb.cc ${out}/gnmi/gnmi.grpc.pb.cc)
target_link_libraries(railcheck_gnmi PUBLIC railcheck_proto PkgConfig::grpc)
