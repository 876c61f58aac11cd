#include "controller/server/controller.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/log.h"
#include "common/status_macros.h"
#include "common/transport.h"
#include "common/units.h"
#include "controller/server/fabric_server.h"
#include "controller/server/http_server.h"
#include "controller/server/tcp_listener.h"

namespace railcheck {

namespace {

// gRPC's connections leave these to HTTP, the database, certificates, commands and switches.
constexpr int kSpareDescriptors = HttpServer::kMostConnections + 96;
// For one turn of the event loop, or a reload. Either takes seconds on the largest fabric.
constexpr absl::Duration kStuckAfter = absl::Minutes(2);

absl::StatusOr<std::unique_ptr<TcpListener>> ListenOn(const std::string& address, const char* flag,
                                                      bool dual_stack) {
  absl::StatusOr<std::unique_ptr<TcpListener>> listener = TcpListener::Open(address, dual_stack);
  if (listener.ok()) return listener;
  return absl::UnavailableError(absl::StrCat("cannot listen on ", address, ": ",
                                             listener.status().message(), "; give another with ",
                                             flag));
}

// Holds what outlasts a reload: the store, the certificate and both listeners.
class RunningController : public Controller {
 public:
  RunningController(ControllerOptions options, std::unique_ptr<Store> store)
      : options_(std::move(options)), store_(std::move(store)) {}

  ~RunningController() override {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    changed_.notify_all();
    grpc_listener_.reset();
    StopServer();
    http_listener_.reset();
    http_.reset();
  }

  absl::Status Open(v1::FabricSpec spec) {
    if (const std::string& folder = options_.transport.tls_dir; !folder.empty()) {
      ASSIGN_OR_RETURN(certificate_, ServedCertificate::Open(folder, [this](const TlsFiles& files) {
                         const std::lock_guard lock(mutex_);
                         expiries_.emplace(files.expires, files.ca_expires);
                         PostExpiries();
                       }));
    }
    ASSIGN_OR_RETURN(grpc_listener_, ListenOn(options_.listen, "--listen", /*dual_stack=*/true));
    ASSIGN_OR_RETURN(http_listener_, ListenOn(options_.http, "--http", /*dual_stack=*/false));
    http_ = HttpServer::Start([this](const std::string& path) { return Get(path); },
                              {"/healthz", "/metrics", "/runs/", "/parts/"},
                              options_.http_tls ? certificate_.get() : nullptr);
    RETURN_IF_ERROR(Load(std::move(spec)));
    grpc_listener_->Start([this](int descriptor) { Admit(descriptor); });
    http_listener_->Start([this](int descriptor) { http_->Serve(descriptor); });
    return absl::OkStatus();
  }

  absl::Status Load(v1::FabricSpec spec) override {
    StopServer();
    auto server = std::make_shared<FabricServer>(std::move(spec), *store_, certificate_.get());
    RETURN_IF_ERROR(server->Start());
    const std::lock_guard lock(mutex_);
    server_ = std::move(server);
    PostExpiries();
    changed_.notify_all();
    return absl::OkStatus();
  }

  bool RetireIfIdle() override { return server_->loop().RetireIfIdle(); }
  int port() const override { return grpc_listener_->port(); }
  int http_port() const override { return http_listener_->port(); }

 private:
  void StopServer() {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<FabricServer> server = std::exchange(server_, nullptr);
    stopped_ = std::chrono::steady_clock::now();
    lock.unlock();
    if (server != nullptr) server->Stop(/*end_runs=*/options_.temporary);
  }

  // Under the lock.
  void PostExpiries() {
    if (server_ != nullptr && expiries_)
      server_->snapshot().PostCertificates(expiries_->first, expiries_->second);
  }

  // Waits out a reload. Returns false if the controller is stopping.
  bool AwaitServer(std::unique_lock<std::mutex>& lock) {
    changed_.wait(lock, [this] { return server_ != nullptr || closing_; });
    return !closing_;
  }

  // A new descriptor has the lowest free number, so all below it are in use. HTTP's do not count:
  // its clients must not be able to fail the check.
  absl::Status CheckRoom(int newest) const {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (newest >= 0 &&
        std::cmp_less(newest - http_->connections() + kSpareDescriptors, limit.rlim_cur))
      return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(
        "too few of the ", limit.rlim_cur,
        " open files allowed are left for new agents and commands; raise `ulimit -Hn`, or "
        "LimitNOFILE in the systemd unit"));
  }

  void Admit(int descriptor) {
    const absl::Status room = CheckRoom(descriptor);
    if (!std::exchange(is_full_, !room.ok()) && !room.ok()) LogError(room.message());
    std::unique_lock lock(mutex_);
    if (room.ok() && AwaitServer(lock)) return server_->Serve(descriptor);
    close(descriptor);
  }

  absl::Status CheckHealth() {
    const std::lock_guard lock(mutex_);
    if (closing_) return absl::UnavailableError("the controller is stopping");
    const int newest = eventfd(0, EFD_CLOEXEC);
    if (newest >= 0) close(newest);
    RETURN_IF_ERROR(CheckRoom(newest));
    RETURN_IF_ERROR(grpc_listener_->Check());
    const absl::Duration busy = server_ != nullptr
                                    ? server_->loop().SinceLastTurn()
                                    : absl::FromChrono(std::chrono::steady_clock::now() - stopped_);
    if (busy < kStuckAfter) return absl::OkStatus();
    return absl::DeadlineExceededError(
        absl::StrCat(server_ != nullptr ? "the event loop" : "a reload",
                     " has been stuck for more than ", FormatDuration(kStuckAfter),
                     "; check the state folder's disk, and restart the controller"));
  }

  HttpServer::Response Get(const std::string& path) {
    if (path == "/healthz") {
      const absl::Status health = CheckHealth();
      if (health.ok()) return {.body = "ok\n"};
      return {.status = 503, .body = absl::StrCat(health.message(), "\n")};
    }
    // These share its thread, and so must not wait for a reload.
    if (path.starts_with("/healthz")) return {.status = 404, .body = "there is no such page\n"};
    std::unique_lock lock(mutex_);
    if (!AwaitServer(lock)) return {.status = 503, .body = "the controller is stopping\n"};
    const std::shared_ptr<FabricServer> server = server_;
    lock.unlock();
    return server->Get(path);
  }

  const ControllerOptions options_;
  const std::unique_ptr<Store> store_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<FabricServer> server_;  // Null during a reload. Only the owner's thread sets it.
  std::chrono::steady_clock::time_point stopped_;
  std::optional<std::pair<absl::Time, absl::Time>> expiries_;  // Its own, and the authority's.
  bool closing_ = false;

  bool is_full_ = false;  // Only for the gRPC listener's thread.
  std::unique_ptr<ServedCertificate> certificate_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<TcpListener> grpc_listener_;
  std::unique_ptr<TcpListener> http_listener_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Controller>> Controller::Start(v1::FabricSpec spec,
                                                              const ControllerOptions& options) {
  RETURN_IF_ERROR(CheckAddress(options.listen, options.transport));
  RETURN_IF_ERROR(CheckAddress(options.http, options.transport));
  if (options.http_tls && options.transport.tls_dir.empty())
    return absl::InvalidArgumentError("--http-tls needs a certificate; give --tls-dir");
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store, Store::Open(options.state_dir));
  auto controller = std::make_unique<RunningController>(options, std::move(store));
  RETURN_IF_ERROR(controller->Open(std::move(spec)));
  return controller;
}

}  // namespace railcheck
