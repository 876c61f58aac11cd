#include "controller/server/agent_service.h"

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/grpc_status.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/version.h"
#include "controller/discover/found_names.h"
#include "controller/server/caller.h"

namespace railcheck {

namespace {

// A run sends an agent a few orders and then waits for answers, so only one that has stopped
// reading gets near this.
constexpr size_t kMostUnsent = 1000;

}  // namespace

// Keeps itself alive until gRPC is done with it. The event loop may hold it for longer; by then it
// is closed, and touches nothing of gRPC's.
class AgentService::Reactor
    : public grpc::ServerBidiReactor<v1::AgentMessage, v1::ControllerMessage>,
      public AgentStream,
      public KeepaliveSender::Stream {
 public:
  static Reactor* Open(AgentService& service, std::string address, Caller caller) {
    auto reactor = std::make_shared<Reactor>(service, std::move(address), std::move(caller));
    reactor->self_ = reactor;
    service.keepalive_.Add(reactor);
    reactor->StartRead(&reactor->incoming_);
    return reactor.get();
  }

  Reactor(AgentService& service, std::string address, Caller caller)
      : service_(service), address_(std::move(address)), caller_(std::move(caller)) {}

  std::optional<absl::Time> CertificateExpiry() const override {
    if (!caller_.certificate()) return std::nullopt;
    return caller_.certificate()->expires;
  }

  void Send(v1::ControllerMessage message) override {
    const std::lock_guard lock(mutex_);
    const bool opens_run = message.has_survey() && !message.end_run();
    run_is_open_ = opens_run || (run_is_open_ && !message.end_run());
    Write(std::move(message));
    if (opens_run) Write({});  // The agent expects pulses once it has had one.
  }

  void Tick() override {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(has_written_, false) && run_is_open_ && unsent_.empty()) Write({});
  }

  // What is queued is still written, so that an agent hears the end of its run.
  void Close(const absl::Status& why) override {
    const std::lock_guard lock(mutex_);
    if (ending_.has_value()) return;
    ending_ = ToGrpc(why);
    if (unsent_.empty()) Finish(*ending_);
  }

 private:
  void Write(v1::ControllerMessage message) {
    if (ending_.has_value()) return;
    if (unsent_.size() >= kMostUnsent)
      return Close(absl::ResourceExhaustedError("this agent has stopped reading its orders"));
    has_written_ = true;
    unsent_.push_back(std::move(message));
    if (unsent_.size() == 1) StartWrite(&unsent_.front());
  }

  void OnReadDone(bool ok) override {
    if (!ok) {
      if (host_ != kNone) service_.loop_.Detach(host_, self_);
      return Close(absl::OkStatus());
    }
    if (host_ != kNone) {
      service_.loop_.Deliver(host_, self_, std::move(incoming_));
    } else if (const absl::Status admitted = Admit(); !admitted.ok()) {
      return Close(admitted);
    }
    const std::lock_guard lock(mutex_);
    if (!ending_.has_value()) StartRead(&incoming_);
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    unsent_.pop_front();
    if (!ok) {
      unsent_.clear();
      ending_ = ending_.value_or(grpc::Status::CANCELLED);
    }
    if (!unsent_.empty()) {
      StartWrite(&unsent_.front());
    } else if (ending_.has_value()) {
      Finish(*ending_);
    }
  }

  void OnDone() override {
    if (host_ != kNone) service_.loop_.Detach(host_, self_);
    const std::shared_ptr<Reactor> last = std::move(self_);
  }

  absl::Status Admit() {
    if (!incoming_.has_hello())
      return absl::InvalidArgumentError("an agent's first message must be its hello");
    absl::Status admitted = Identify(incoming_.hello());
    if (admitted.ok()) {
      service_.loop_.Attach(host_, self_, incoming_.hello(), address_);
    } else if (const std::string name = Printable(incoming_.hello().host().substr(0, 64));
               absl::IsNotFound(admitted) ? service_.snapshot_.PostRefused(name)
                                          : service_.snapshot_.PostRefusal(name, admitted)) {
      LogWarning(absl::StrCat("refused the agent at ", address_, ": ", admitted.message()));
    }
    return admitted;
  }

  absl::Status Identify(const v1::Hello& hello) {
    const std::string& said = hello.host();
    RETURN_IF_ERROR(caller_.MaySpeakFor(said));
    if (hello.protocol() != kAgentProtocol) {
      return absl::FailedPreconditionError(
          absl::StrCat("the agent, of version ", Quoted(hello.version()), ", speaks protocol ",
                       hello.protocol(), ", and the controller, of version ", Version(),
                       ", speaks ", kAgentProtocol, "; upgrade the older one"));
    }
    const bool admits_any = service_.fabric_.hosts().empty();
    host_ = admits_any && IsHostName(said) ? service_.snapshot_.Enrol(said)
                                           : service_.fabric_.MatchHost(said);
    if (host_ != kNone) return absl::OkStatus();
    const std::string name = Printable(said.substr(0, 64));
    return absl::NotFoundError(
        admits_any ? absl::StrCat("a fabric file cannot hold the host '", name,
                                  "'; give the agent a --name of letters, digits, '-', '_' and '.'")
                   : absl::StrCat("the fabric file has no host '", name,
                                  "'; add it under hosts, or give the agent --name"));
  }

  AgentService& service_;
  const std::string address_;
  const Caller caller_;
  std::shared_ptr<Reactor> self_;
  HostId host_ = kNone;
  v1::AgentMessage incoming_;

  std::recursive_mutex mutex_;                // Write may close.
  std::deque<v1::ControllerMessage> unsent_;  // The first is being written.
  std::optional<grpc::Status> ending_;
  bool run_is_open_ = false;
  bool has_written_ = false;  // Since the last tick.
};

grpc::ServerBidiReactor<v1::AgentMessage, v1::ControllerMessage>* AgentService::Attach(
    grpc::CallbackServerContext* context) {
  const std::string peer = context->peer();  // As "ipv4:10.0.0.1:51234".
  return Reactor::Open(*this, peer.substr(peer.find(':') + 1), Caller(fabric_, tls_, *context));
}

}  // namespace railcheck
