# Messages and gRPC stubs are separate libraries, so that most of the project never sees gRPC.
set(out ${CMAKE_CURRENT_BINARY_DIR})

function(generate name suffix)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/railcheck/v1/${name}.proto)
  add_custom_command(
    OUTPUT ${out}/railcheck/v1/${name}.${suffix}.cc ${out}/railcheck/v1/${name}.${suffix}.h
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN} ${source}
    DEPENDS ${source})
endfunction()

foreach(name probe host agent fabric report details store upkeep operator plan)
  generate(${name} pb --cpp_out=${out})
  list(APPEND messages ${out}/railcheck/v1/${name}.pb.cc)
endforeach()
foreach(name agent operator)
  generate(${name} grpc.pb --grpc_out=${out} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
  list(APPEND stubs ${out}/railcheck/v1/${name}.grpc.pb.cc)
endforeach()

set(CMAKE_UNITY_BUILD OFF)  # Generated files define the same private names.
add_library(railcheck_proto STATIC ${messages})
target_include_directories(railcheck_proto SYSTEM PUBLIC ${out})
target_link_libraries(railcheck_proto PUBLIC protobuf::libprotobuf)

add_library(railcheck_grpc STATIC ${stubs})
target_link_libraries(railcheck_grpc PUBLIC railcheck_proto PkgConfig::grpc)
