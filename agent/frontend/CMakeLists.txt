railcheck_library(railcheck_agent_frontend
  SOURCES facts.cc frontend_host.cc handshake.cc request_response.cc schedule.cc socket.cc
          stream.cc tcp_connection.cc tcp_port.cc
  DEPS railcheck_agent_verbs)

target_link_libraries(railcheck-agent PRIVATE railcheck_agent_frontend)
