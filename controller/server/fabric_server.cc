#include "controller/server/fabric_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>

#include <chrono>
#include <utility>

#include "common/log.h"
#include "common/status_macros.h"
#include "common/transport.h"
#include "controller/server/agent_service.h"
#include "controller/server/operator_service.h"

namespace railcheck {

namespace {

// Long enough for watchers to be sent their interrupted runs' reports.
constexpr std::chrono::seconds kShutdownGrace(2);

}  // namespace

FabricServer::FabricServer(v1::FabricSpec spec, Store& store, const ServedCertificate* certificate)
    : fabric_(std::move(spec)),
      certificate_(certificate),
      snapshot_(fabric_),
      metrics_(fabric_, store, snapshot_),
      pages_(fabric_, store, snapshot_),
      loop_(fabric_, store, snapshot_, [this] { metrics_.Outdate(); }),
      agents_(MakeAgentService(fabric_, loop_, snapshot_, certificate != nullptr)),
      operators_(MakeOperatorService(fabric_, store, loop_, snapshot_, certificate != nullptr)) {}

absl::Status FabricServer::Start() {
  for (const std::string& note : fabric_.cabling_notes()) LogWarning(note);
  RETURN_IF_ERROR(loop_.Load());
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      ConfigureServer(certificate_, builder));
  server_ =
      builder.RegisterService(agents_.get()).RegisterService(operators_.get()).BuildAndStart();
  if (server_ == nullptr) return absl::InternalError("gRPC could not start; its log says why");
  loop_.Start();
  return absl::OkStatus();
}

void FabricServer::Stop(bool end_runs) {
  loop_.Shutdown(end_runs);
  if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
}

void FabricServer::Serve(int descriptor) {
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
  connection.fd = descriptor;
  connection.listener_fd = descriptor;  // Newer gRPC refuses -1, and only passes it on.
  acceptor_->HandleNewConnection(&connection);
}

HttpServer::Response FabricServer::Get(const std::string& path) {
  if (path != "/metrics") return pages_.Get(path);
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = metrics_.Page()};
}

}  // namespace railcheck
