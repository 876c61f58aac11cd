railcheck_test(client_test
  SOURCES client_test.cc ${PROJECT_SOURCE_DIR}/cli/client.cc
  DEPS railcheck_grpc railcheck_transport)
