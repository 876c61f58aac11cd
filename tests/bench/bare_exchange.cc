// The yardstick for the controller's overhead: one small message to each of many gRPC streams, and
// one back. Each stream has its own connection, with the same transport as an agent's.
//
//   bare_exchange ask STREAMS TLS_DIR           prints its port, and then the mean milliseconds
//   bare_exchange answer STREAMS TLS_DIR PORT

#include <grpcpp/channel.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <iostream>
#include <mutex>
#include <semaphore>
#include <string>
#include <thread>
#include <vector>

#include "common/served_certificate.h"
#include "common/transport.h"
#include "railcheck/v1/agent.grpc.pb.h"
#include "tests/support/many_threads.h"

namespace railcheck {

namespace {

constexpr int kWarmUps = 20;
constexpr int kExchanges = 200;
constexpr unsigned kLongestLifeSeconds = 120;

class Asker : public v1::AgentService::CallbackService {
 public:
  explicit Asker(int streams) : count_(streams), missing_(streams) { question_.set_epoch(1); }

  void AwaitAnswers() {
    answered_.acquire();
    missing_ = count_;
  }

  void Exchange() {
    for (Stream& stream : streams_) {
      stream.writable.acquire();
      stream.StartWrite(&question_);
    }
    AwaitAnswers();
  }

 private:
  using Reactor = grpc::ServerBidiReactor<v1::AgentMessage, v1::ControllerMessage>;

  struct Stream : Reactor {
    explicit Stream(Asker& asker) : asker(asker) { StartRead(&answer); }
    void OnReadDone(bool ok) override {
      if (!ok) return Finish(grpc::Status::OK);
      StartRead(&answer);
      if (--asker.missing_ == 0) asker.answered_.release();
    }
    void OnWriteDone(bool /*ok*/) override { writable.release(); }
    void OnDone() override {}

    Asker& asker;
    v1::AgentMessage answer;
    std::binary_semaphore writable{1};
  };

  Reactor* Attach(grpc::CallbackServerContext* /*context*/) override {
    const std::lock_guard lock(mutex_);
    return &streams_.emplace_back(*this);
  }

  const int count_;
  v1::ControllerMessage question_;
  std::mutex mutex_;
  std::deque<Stream> streams_;
  std::atomic<int> missing_;
  std::binary_semaphore answered_{0};
};

void Ask(int streams, const std::string& tls_dir) {
  const auto certificate = ServedCertificate::Open(tls_dir, [](const TlsFiles&) {}).value();
  Asker asker(streams);
  grpc::ServerBuilder builder;
  int port = 0;
  ConfigureListener("127.0.0.1:0", certificate.get(), builder, &port);
  const std::unique_ptr<grpc::Server> server = builder.RegisterService(&asker).BuildAndStart();
  std::cout << port << "\n" << std::flush;
  asker.AwaitAnswers();
  for (int i = 0; i < kWarmUps; ++i) asker.Exchange();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kExchanges; ++i) asker.Exchange();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::cout << time.count() / kExchanges << "\n" << std::flush;
  server->Shutdown(std::chrono::system_clock::now());
}

void Answer(const std::string& address, const std::string& tls_dir) {
  v1::AgentService::Stub stub(DialController(address, {.tls_dir = tls_dir}).value());
  grpc::ClientContext context;
  const auto stream = stub.Attach(&context);
  v1::AgentMessage answer;
  answer.set_epoch(1);
  for (v1::ControllerMessage question; stream->Write(answer) && stream->Read(&question);) continue;
}

}  // namespace

}  // namespace railcheck

int main(int argc, char** argv) try {
  if (argc != 4 && argc != 5) return 2;
  alarm(railcheck::kLongestLifeSeconds);
  const int streams = std::stoi(argv[2]);
  if (argv[1] == std::string("ask")) {
    railcheck::Ask(streams, argv[3]);
    return 0;
  }
  if (argc != 5) return 2;
  railcheck::MakeRoomForManyThreads();
  std::vector<std::jthread> threads;
  threads.reserve(streams);
  for (int i = 0; i < streams; ++i)
    threads.emplace_back(railcheck::Answer, std::string("127.0.0.1:") + argv[4], argv[3]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bare_exchange: " << error.what() << "\n";
  return 2;
}
