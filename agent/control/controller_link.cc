#include "agent/control/controller_link.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "agent/control/dispatcher.h"
#include "agent/control/lease.h"
#include "agent/control/task_queue.h"
#include "common/grpc_status.h"
#include "common/log.h"
#include "railcheck/v1/agent.grpc.pb.h"

namespace railcheck::agent {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds kFirstPause(0.2);
constexpr Seconds kLongestPause(3);

}  // namespace

std::string AddressOfPeer(const std::string& peer) {
  if (!peer.starts_with("ipv4:") && !peer.starts_with("ipv6:")) return "";
  std::string address = peer.substr(peer.find(':') + 1);
  address = absl::StrReplaceAll(address.substr(0, address.rfind(':')),
                                {{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}});
  address = address.substr(0, address.find('%'));  // A link-local address's interface.
  const bool mapped = address.find('.') != std::string::npos;
  return std::string{mapped ? absl::StripPrefix(address, "::ffff:") : absl::string_view(address)};
}

ControllerLink::ControllerLink(Dial dial, std::string host_name, HostBackend& host)
    : dial_(std::move(dial)), host_name_(std::move(host_name)), host_(host) {}

void ControllerLink::Run() {
  // The jitter keeps a cluster's agents from all dialling a restarted controller at once.
  std::minstd_rand generator(std::random_device{}());
  std::uniform_real_distribution<double> jitter(0.5, 1.0);
  Seconds pause = kFirstPause;
  std::unique_lock lock(mutex_);
  while (!shutdown_) {
    grpc::ClientContext context;
    context_ = &context;
    lock.unlock();
    const auto dialled = std::chrono::steady_clock::now();
    const grpc::Status status = Serve(context);
    lock.lock();
    context_ = nullptr;
    if (shutdown_) return;

    if (std::chrono::steady_clock::now() - dialled > kLongestPause) {
      pause = kFirstPause;
      last_reason_.clear();
    }
    const std::string reason = status.ok() ? "it closed the stream" : status.error_message();
    if (std::exchange(last_reason_, reason) != reason) {
      LogWarning(absl::StrCat("not attached to the controller: ", reason, "; trying again"));
    }

    shutdown_called_.wait_for(lock, pause * jitter(generator), [this] { return shutdown_; });
    pause = std::min(2 * pause, kLongestPause);
  }
}

void ControllerLink::Shutdown() {
  const std::lock_guard lock(mutex_);
  shutdown_ = true;
  if (context_ != nullptr) context_->TryCancel();
  shutdown_called_.notify_all();
}

grpc::Status ControllerLink::Serve(grpc::ClientContext& context) {
  const absl::StatusOr<std::shared_ptr<grpc::Channel>> channel = dial_();
  if (!channel.ok()) return ToGrpc(channel.status());
  const auto stub = v1::AgentService::NewStub(*channel);
  const auto stream = stub->Attach(&context);
  Lease lease([&context] { context.TryCancel(); });
  {
    TaskQueue writer;  // A write can block, and the ports' threads must not.
    const auto send = [&](v1::AgentMessage message) {
      writer.Post([&stream, message = std::move(message)] { stream->Write(message); });
    };
    Dispatcher dispatcher(host_, send);
    // Without a connection the stream has failed already, and the devices need not be opened.
    if ((*channel)->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY) {
      LogDebug("reached the controller");
      send(dispatcher.Hello(host_name_));
    } else {
      stream->WritesDone();
    }
    for (v1::ControllerMessage message; stream->Read(&message); lease.Listen()) {
      lease.Hear(message);
      if (message.epoch() == 0 && message.ByteSizeLong() == 0) continue;
      if (message.has_survey() || message.has_watch()) {
        dispatcher.set_controller(AddressOfPeer(context.peer()));
      }
      dispatcher.Handle(message);
    }
  }
  grpc::Status status = stream->Finish();
  if (!lease.expired()) return status;
  return {grpc::StatusCode::UNAVAILABLE,
          "it fell silent during a run, so all probes were stopped; it is frozen, or the network "
          "to it is cut"};
}

}  // namespace railcheck::agent
