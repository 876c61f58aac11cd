#include "agent/control/controller_link.h"

#include <grpcpp/server_builder.h>

#include <atomic>
#include <future>
#include <thread>

#include "agent/control/lease.h"
#include "common/transport.h"
#include "railcheck/v1/agent.grpc.pb.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

// Refuses the first stream, opens a run on the second and drops it, and holds the third.
class FickleController final : public v1::AgentService::Service {
 public:
  grpc::Status Attach(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::ControllerMessage, v1::AgentMessage>* stream) override {
    v1::AgentMessage message;
    EXPECT_TRUE(stream->Read(&message));
    EXPECT_EQ(message.hello().host(), "gpu1");
    const int attempt = ++attempts_;
    if (attempt == 1) return {grpc::StatusCode::PERMISSION_DENIED, "not in the fabric file"};
    if (attempt == 2) {
      v1::ControllerMessage order;
      order.mutable_survey()->add_rails()->set_selector("mlx5_0");
      EXPECT_TRUE(stream->Write(order) && stream->Read(&message) && message.has_surveyed());
      // The agent has learnt the controller's address, and has no kernel to ask for the route.
      EXPECT_NE(message.DebugString().find("reaches_controller"), std::string::npos);
      return grpc::Status::OK;
    }
    third_stream.set_value();
    EXPECT_FALSE(stream->Read(&message));
    return grpc::Status::OK;
  }

  std::promise<void> third_stream;

 private:
  std::atomic<int> attempts_ = 0;
};

TEST(Lease, ExpiresOnlyWhenAPulsingControllerFallsSilentInARun) {
  v1::ControllerMessage survey;
  survey.mutable_survey();
  v1::ControllerMessage end;
  end.set_end_run(true);
  const v1::ControllerMessage pulse;
  std::promise<void> expiry;
  Lease without_pulses([] {});
  Lease after_the_run([] {});
  Lease busy([] {});
  Lease silent([&] { expiry.set_value(); });
  without_pulses.Hear(survey);
  for (Lease* lease : {&after_the_run, &busy, &silent}) {
    lease->Hear(survey);
    lease->Hear(pulse);
  }
  after_the_run.Hear(end);
  without_pulses.Listen();
  after_the_run.Listen();
  std::this_thread::sleep_for(Lease::kTerm / 4);  // The others would then expire first.
  silent.Listen();
  EXPECT_EQ(expiry.get_future().wait_for(std::chrono::seconds(60)), std::future_status::ready);
  EXPECT_TRUE(silent.expired());
  EXPECT_FALSE(without_pulses.expired() || after_the_run.expired() || busy.expired());
}

TEST(ControllerLink, FindsTheAddressInAPeersName) {
  const std::pair<const char*, const char*> cases[] = {
      {"ipv4:10.0.0.1:7470", "10.0.0.1"},
      {"ipv6:%5B2001:db8::1%5D:7470", "2001:db8::1"},
      {"ipv6:[fe80::1%25eth0]:7470", "fe80::1"},
      {"ipv6:%5B::ffff:10.0.0.1%5D:7470", "10.0.0.1"},
      {"unix:/run/railcheck", ""}};
  for (const auto& [peer, address] : cases) EXPECT_EQ(AddressOfPeer(peer), address);
}

TEST(ControllerLink, DialsAgainAndFreesTheRunWhenAStreamEnds) {
  FickleController controller;
  grpc::ServerBuilder builder;
  int port = 0;
  ConfigureListener("127.0.0.1:0", nullptr, builder, &port);
  const auto server = builder.RegisterService(&controller).BuildAndStart();
  const auto dial = [port] { return DialController("127.0.0.1:" + std::to_string(port), {}); };

  FakeFabric fabric;
  TestAgent agent(fabric, 1);
  agent.sysfs.Write("class/infiniband/mlx5_0/ports/1/gid_attrs/ndevs/0", "eth0");
  ControllerLink link(dial, "gpu1", agent.host);
  std::thread serving([&link] { link.Run(); });
  EXPECT_EQ(controller.third_stream.get_future().wait_for(std::chrono::seconds(60)),
            std::future_status::ready);
  {
    const std::lock_guard lock(fabric.mutex);
    EXPECT_TRUE(agent.verbs->live == FakeVerbs::Objects());
  }
  link.Shutdown();
  serving.join();
}

}  // namespace
}  // namespace railcheck::agent
