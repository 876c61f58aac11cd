#include "controller/server/controller.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/transport.h"
#include "controller/server/agent_service.h"
#include "controller/server/http_server.h"
#include "controller/server/metrics/metrics.h"
#include "controller/server/operator_service.h"
#include "controller/server/pages.h"
#include "controller/server/tls_front.h"

namespace railcheck {

namespace {

// Long enough for watchers to be sent their interrupted runs' reports.
constexpr std::chrono::seconds kShutdownGrace(2);

class RunningController : public Controller {
 public:
  RunningController(v1::FabricSpec spec, std::unique_ptr<Store> store, bool tls)
      : fabric_(std::move(spec)),
        store_(std::move(store)),
        snapshot_(fabric_),
        metrics_(fabric_, *store_, snapshot_),
        pages_(*store_, snapshot_),
        loop_(fabric_, *store_, snapshot_, [this] { metrics_.Outdate(); }),
        agents_(MakeAgentService(fabric_, loop_, snapshot_, tls)),
        operators_(MakeOperatorService(fabric_, *store_, loop_, snapshot_, tls)) {}

  ~RunningController() override {
    loop_.Shutdown();
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  }

  absl::Status Listen(const ControllerOptions& options) {
    for (const std::string& note : fabric_.cabling_notes()) LogWarning(note);
    if (const std::string& folder = options.transport.tls_dir; !folder.empty()) {
      ASSIGN_OR_RETURN(certificate_, ServedCertificate::Open(folder, [this](const TlsFiles& files) {
                         snapshot_.PostCertificates(files.expires, files.ca_expires);
                       }));
    }
    RETURN_IF_ERROR(loop_.Load());
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    ConfigureListener(options.listen, certificate_.get(), builder, &port_);
    server_ =
        builder.RegisterService(agents_.get()).RegisterService(operators_.get()).BuildAndStart();
    if (server_ == nullptr || port_ == 0) {
      return absl::UnavailableError(absl::StrCat(
          "cannot listen on ", options.listen,
          ": it is in use, or not an address of this host; give another with --listen"));
    }
    ASSIGN_OR_RETURN(http_,
                     HttpServer::Start(options.http_tls ? "127.0.0.1:0" : options.http,
                                       [this](const std::string& path) { return Get(path); }));
    if (options.http_tls) {
      ASSIGN_OR_RETURN(https_, TlsFront::Start(options.http, *certificate_, http_->port()));
    }
    loop_.Start();
    return absl::OkStatus();
  }

  bool RetireIfIdle() override { return loop_.RetireIfIdle(); }
  int port() const override { return port_; }
  int http_port() const override { return https_ != nullptr ? https_->port() : http_->port(); }

 private:
  HttpServer::Response Get(const std::string& path) {
    if (path == "/metrics")
      return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = metrics_.Page()};
    return path == "/healthz" ? HttpServer::Response{.body = "ok\n"} : pages_.Get(path);
  }

  const Fabric fabric_;
  const std::unique_ptr<Store> store_;
  StatusSnapshot snapshot_;
  std::unique_ptr<ServedCertificate> certificate_;
  Metrics metrics_;
  Pages pages_;
  EventLoop loop_;
  const std::unique_ptr<grpc::Service> agents_;
  const std::unique_ptr<grpc::Service> operators_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<TlsFront> https_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Controller>> Controller::Start(v1::FabricSpec spec,
                                                              const ControllerOptions& options) {
  RETURN_IF_ERROR(CheckAddress(options.listen, options.transport));
  RETURN_IF_ERROR(CheckAddress(options.http, options.transport));
  if (options.http_tls && options.transport.tls_dir.empty())
    return absl::InvalidArgumentError("--http-tls needs a certificate; give --tls-dir");
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store, Store::Open(options.state_dir));
  auto controller = std::make_unique<RunningController>(std::move(spec), std::move(store),
                                                        !options.transport.tls_dir.empty());
  RETURN_IF_ERROR(controller->Listen(options));
  return controller;
}

}  // namespace railcheck
