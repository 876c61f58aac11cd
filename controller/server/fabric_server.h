#ifndef RAILCHECK_CONTROLLER_SERVER_FABRIC_SERVER_H_
#define RAILCHECK_CONTROLLER_SERVER_FABRIC_SERVER_H_

#include <grpcpp/impl/service_type.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <memory>
#include <string>

#include "common/served_certificate.h"
#include "controller/server/event_loop.h"
#include "controller/server/metrics/metrics.h"
#include "controller/server/pages/pages.h"

namespace railcheck {

// All of a controller that depends on the fabric file, and so is replaced at a reload.
class FabricServer {
 public:
  // `store` and `certificate` must outlive this. Without a certificate it is plaintext.
  FabricServer(v1::FabricSpec spec, Store& store, const ServedCertificate* certificate);
  ~FabricServer() { Stop(/*end_runs=*/false); }

  absl::Status Start();
  // Only the first call counts. Pages can still be had after it.
  void Stop(bool end_runs);

  // Takes over a connected socket for gRPC. Only between Start and Stop.
  void Serve(int descriptor);
  HttpServer::Response Get(const std::string& path);

  EventLoop& loop() { return loop_; }
  StatusSnapshot& snapshot() { return snapshot_; }

 private:
  const Fabric fabric_;
  const ServedCertificate* const certificate_;
  StatusSnapshot snapshot_;
  Metrics metrics_;
  Pages pages_;
  EventLoop loop_;
  const std::unique_ptr<grpc::Service> agents_;
  const std::unique_ptr<grpc::Service> operators_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_FABRIC_SERVER_H_
