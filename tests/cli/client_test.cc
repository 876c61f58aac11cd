#include "cli/client.h"

#include <gmock/gmock.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "railcheck/v1/operator.grpc.pb.h"

namespace railcheck {
namespace {

class Unanswering : public v1::OperatorService::Service {
 public:
  grpc::Status GetDetails(grpc::ServerContext* context, const v1::RunName* /*name*/,
                          v1::ReportDetails* /*details*/) override {
    context->TryCancel();  // As a server does with the calls that are left when it shuts down.
    return grpc::Status::OK;
  }
};

// Only then does `railcheck run` wait for the controller, and fetch the run's files again.
TEST(Client, TakesACallThatAReloadCutsForAControllerThatIsAway) {
  Unanswering service;
  int port = 0;
  const std::unique_ptr<grpc::Server> server =
      grpc::ServerBuilder()
          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
          .RegisterService(&service)
          .BuildAndStart();
  const absl::StatusOr<Client> client =
      Client::Dial({.controller = absl::StrCat("127.0.0.1:", port)});
  ASSERT_TRUE(client.ok()) << client.status();
  const absl::Status cut = client->GetDetails("latest").status();
  EXPECT_TRUE(absl::IsUnavailable(cut)) << cut;
  EXPECT_THAT(std::string(cut.message()), testing::HasSubstr("stopped or reloaded"));
}

}  // namespace
}  // namespace railcheck
