#include "controller/server/agent_service.h"

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/grpc_status.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/version.h"
#include "controller/discover/found_names.h"
#include "controller/server/caller.h"
#include "railcheck/v1/agent.grpc.pb.h"

namespace railcheck {

namespace {

// A run sends an agent a few orders and then waits for answers, so only one that has stopped
// reading gets near this.
constexpr size_t kMostUnsent = 1000;

// Keeps itself alive until gRPC is done with it. The event loop may hold it for longer; by then it
// is closed, and touches nothing of gRPC's.
class AgentReactor : public grpc::ServerBidiReactor<v1::AgentMessage, v1::ControllerMessage>,
                     public AgentStream,
                     public std::enable_shared_from_this<AgentReactor> {
 public:
  AgentReactor(const Fabric& fabric, EventLoop& loop, StatusSnapshot& snapshot,
               boost::asio::thread_pool& writers, std::string address, Caller caller)
      : fabric_(fabric),
        loop_(loop),
        snapshot_(snapshot),
        writers_(writers),
        address_(std::move(address)),
        caller_(std::move(caller)) {}

  void Open() {
    self_ = shared_from_this();
    StartRead(&incoming_);
  }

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

  // Called five times a second. It must not block.
  void Tick() {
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
    if (unsent_.size() > 1) return;
    // gRPC encodes, encrypts and sends on the caller's thread, which would be half of the event
    // loop's work.
    boost::asio::post(writers_, [self = shared_from_this()] {
      const std::lock_guard lock(self->mutex_);
      self->WriteFirst();
    });
  }

  // Agents set their clocks by the stamp, so it must not include a wait in a queue.
  void WriteFirst() {
    v1::ControllerMessage& message = unsent_.front();
    if (message.epoch() != 0) message.set_sent_us(absl::ToUnixMicros(EventLoop::SteadyNow()));
    StartWrite(&message);
  }

  void OnReadDone(bool ok) override {
    if (!ok) {
      if (host_ != kNone) loop_.Detach(host_, self_);
      return Close(absl::OkStatus());
    }
    if (host_ != kNone) {
      loop_.Deliver(host_, self_, std::move(incoming_));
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
      WriteFirst();
    } else if (ending_.has_value()) {
      Finish(*ending_);
    }
  }

  void OnDone() override {
    if (host_ != kNone) loop_.Detach(host_, self_);
    const std::shared_ptr<AgentReactor> last = std::move(self_);
  }

  absl::Status Admit() {
    if (!incoming_.has_hello())
      return absl::InvalidArgumentError("an agent's first message must be its hello");
    absl::Status admitted = Identify(incoming_.hello());
    if (admitted.ok()) {
      loop_.Attach(host_, self_, incoming_.hello(), address_);
    } else if (const std::string name = Printable(incoming_.hello().host().substr(0, 64));
               absl::IsNotFound(admitted) ? snapshot_.PostRefused(name)
                                          : snapshot_.PostRefusal(name, admitted)) {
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
    const bool admits_any = fabric_.hosts().empty();
    host_ = admits_any && IsHostName(said) ? snapshot_.Enrol(said) : fabric_.MatchHost(said);
    if (host_ != kNone) return absl::OkStatus();
    const std::string name = Printable(said.substr(0, 64));
    return absl::NotFoundError(
        admits_any ? absl::StrCat("a fabric file cannot hold the host '", name,
                                  "'; give the agent a --name of letters, digits, '-', '_' and '.'")
                   : absl::StrCat("the fabric file has no host '", name,
                                  "'; add it under hosts, or give the agent --name"));
  }

  const Fabric& fabric_;
  EventLoop& loop_;
  StatusSnapshot& snapshot_;
  boost::asio::thread_pool& writers_;
  const std::string address_;
  const Caller caller_;
  std::shared_ptr<AgentReactor> self_;
  HostId host_ = kNone;
  v1::AgentMessage incoming_;

  std::recursive_mutex mutex_;                // Write may close.
  std::deque<v1::ControllerMessage> unsent_;  // The first is being written.
  std::optional<grpc::Status> ending_;
  bool run_is_open_ = false;
  bool has_written_ = false;  // Since the last tick.
};

// Lets agents know that the controller is there. It has a thread of its own, since the event loop
// may be judging for longer than they would wait.
class KeepaliveSender {
 public:
  KeepaliveSender() : thread_([this] { Loop(); }) {}

  ~KeepaliveSender() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    stopped_.notify_one();
    thread_.join();
  }

  void Add(std::weak_ptr<AgentReactor> stream) {
    const std::lock_guard lock(mutex_);
    added_.push_back(std::move(stream));
  }

 private:
  void Loop() {
    std::vector<std::weak_ptr<AgentReactor>> streams;
    while (true) {
      {
        std::unique_lock lock(mutex_);
        if (stopped_.wait_for(lock, std::chrono::milliseconds(200), [this] { return stopping_; }))
          return;
        streams.insert(streams.end(), added_.begin(), added_.end());
        added_.clear();
      }
      std::erase_if(streams, [](const std::weak_ptr<AgentReactor>& stream) {
        const std::shared_ptr<AgentReactor> live = stream.lock();
        if (live != nullptr) live->Tick();
        return live == nullptr;
      });
    }
  }

  std::mutex mutex_;
  std::condition_variable stopped_;  // Unlike Abseil's, its waits ignore the time of day.
  bool stopping_ = false;
  std::vector<std::weak_ptr<AgentReactor>> added_;
  std::thread thread_;
};

class AgentService : public v1::AgentService::CallbackService {
 public:
  AgentService(const Fabric& fabric, EventLoop& loop, StatusSnapshot& snapshot, bool tls)
      : fabric_(fabric), loop_(loop), snapshot_(snapshot), tls_(tls) {}

  grpc::ServerBidiReactor<v1::AgentMessage, v1::ControllerMessage>* Attach(
      grpc::CallbackServerContext* context) override {
    const std::string peer = context->peer();  // As "ipv4:10.0.0.1:51234".
    const auto reactor = std::make_shared<AgentReactor>(fabric_, loop_, snapshot_, writers_,
                                                        peer.substr(peer.find(':') + 1),
                                                        Caller(fabric_, tls_, *context));
    keepalive_.Add(reactor);
    reactor->Open();
    return reactor.get();
  }

 private:
  const Fabric& fabric_;
  EventLoop& loop_;
  StatusSnapshot& snapshot_;
  const bool tls_;
  boost::asio::thread_pool writers_{std::clamp(std::thread::hardware_concurrency() / 2, 1U, 4U)};
  KeepaliveSender keepalive_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAgentService(const Fabric& fabric, EventLoop& loop,
                                                StatusSnapshot& snapshot, bool tls) {
  return std::make_unique<AgentService>(fabric, loop, snapshot, tls);
}

}  // namespace railcheck
