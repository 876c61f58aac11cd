#include "controller/server/http_server.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <chrono>
#include <future>
#include <map>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "common/served_certificate.h"

namespace railcheck {

namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Tcp = asio::ip::tcp;

constexpr std::chrono::seconds kTimeToAsk(10);  // For the handshake and the whole request.
constexpr std::chrono::seconds kTimeToMakePage(120);
constexpr std::chrono::seconds kLongestWriteStall(30);
constexpr uint32_t kMostHeaderBytes = 16 << 10;
constexpr size_t kMostUnsentBytes = 128 << 20;  // In all connections. A report has tens of MB.

std::string PathOf(absl::string_view target) {
  target = target.substr(0, target.find('?'));
  std::string path;
  for (size_t i = 0; i < target.size(); ++i) {
    if (target[i] == '%' && i + 2 < target.size() && absl::ascii_isxdigit(target[i + 1]) &&
        absl::ascii_isxdigit(target[i + 2])) {
      path += static_cast<char>(std::stoi(std::string{target.substr(i + 1, 2)}, nullptr, 16));
      i += 2;
    } else if (target[i] != '/' || !path.ends_with('/')) {
      path += target[i];
    }
  }
  return path;
}

struct HttpConnection {
  explicit HttpConnection(asio::io_context& io) : socket(io), timer(io) {}

  Tcp::socket socket;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls;
  asio::ip::address peer;
  asio::steady_timer timer;
  std::chrono::steady_clock::time_point last_progress;
  boost::beast::flat_buffer buffer;
  http::request_parser<http::empty_body> request;
  http::response<http::string_body> response;
  std::optional<http::response_serializer<http::string_body>> unsent;
};

// One thread does all the I/O, and alone touches the connections.
class BeastServer final : public HttpServer {
 public:
  BeastServer(Site site, std::vector<std::string> prefixes, const ServedCertificate* certificate)
      : site_(std::move(site)), prefixes_(std::move(prefixes)), certificate_(certificate) {
    // Asio opens its own descriptors on first use, which must not be when none is left.
    const asio::steady_timer first_use(io_);
    while (workers_.size() <= prefixes_.size())
      workers_.push_back(std::make_unique<asio::thread_pool>(1));
    thread_ = std::thread([this, work = asio::make_work_guard(io_)] { io_.run(); });
  }

  ~BeastServer() override {
    io_.stop();
    thread_.join();
  }

  // It waits, so that no sockets pile up outside the bound.
  void Serve(int descriptor) override {
    const auto adopted = std::make_shared<std::promise<void>>();
    const std::future<void> done = adopted->get_future();
    asio::post(io_, [this, descriptor, adopted] {
      Adopt(descriptor);
      adopted->set_value();
    });
    done.wait();
  }

  int connections() const override { return count_; }

 private:
  using Handle = std::shared_ptr<HttpConnection>;

  void Adopt(int descriptor) {
    const Handle connection = std::make_shared<HttpConnection>(io_);
    error_code error;
    connection->socket.assign(Tcp::v6(), descriptor, error);  // It serves IPv4 as well.
    if (error) {
      close(descriptor);
      return;
    }
    connection->peer = connection->socket.remote_endpoint(error).address();
    if (error || (certificate_ != nullptr && !LoadCertificate())) return;
    if (std::ssize(open_) >= kMostConnections) CloseOneOf(open_);
    open_.push_back(connection);
    count_ = std::ssize(open_);
    Allow(connection, kTimeToAsk);
    if (certificate_ == nullptr) return Read(connection);
    connection->tls.emplace(connection->socket, *tls_);
    connection->tls->async_handshake(asio::ssl::stream_base::server,
                                     [this, connection](const error_code& failed) {
                                       if (failed) return Close(connection);
                                       Read(connection);
                                     });
  }

  // Returns whether there is one to serve.
  bool LoadCertificate() {
    const int edition = certificate_->edition();
    if (edition == edition_) return true;
    auto fresh = std::make_unique<asio::ssl::context>(asio::ssl::context::tls_server);
    SSL_CTX* const context = fresh->native_handle();
    const std::string path = certificate_->identity_path();
    if (SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1 &&
        SSL_CTX_use_certificate_chain_file(context, path.c_str()) == 1 &&
        SSL_CTX_use_PrivateKey_file(context, path.c_str(), SSL_FILETYPE_PEM) == 1) {
      tls_ = std::move(fresh);
      edition_ = edition;
    }
    return tls_ != nullptr;
  }

  // Closes the stalest connection of the peer that has most, so that a flood costs only its sender.
  void CloseOneOf(const std::vector<Handle>& candidates) {
    std::map<asio::ip::address, int> counts;
    for (const Handle& one : candidates) ++counts[one->peer];
    const Handle chosen = *std::ranges::min_element(candidates, {}, [&](const Handle& one) {
      return std::make_pair(-counts[one->peer], one->last_progress);
    });
    Close(chosen);
  }

  void Close(const Handle& connection) {
    error_code ignored;
    connection->socket.close(ignored);
    connection->timer.cancel();
    std::erase(open_, connection);
    count_ = std::ssize(open_);
  }

  void Allow(const Handle& connection, std::chrono::seconds time) {
    connection->last_progress = std::chrono::steady_clock::now();
    connection->timer.expires_after(time);
    connection->timer.async_wait([this, connection](const error_code& cancelled) {
      if (!cancelled) Close(connection);
    });
  }

  void Read(const Handle& connection) {
    auto then = [this, connection](const error_code& error, size_t /*bytes*/) {
      if (!error) return Answer(connection);
      if (error == http::error::end_of_stream) return Close(connection);
      Respond(connection, {.status = 400, .body = "this is not a valid HTTP request\n"});
    };
    connection->request.header_limit(kMostHeaderBytes);
    if (connection->tls) {
      http::async_read_header(*connection->tls, connection->buffer, connection->request,
                              std::move(then));
    } else {
      http::async_read_header(connection->socket, connection->buffer, connection->request,
                              std::move(then));
    }
  }

  void Answer(const Handle& connection) {
    if (!connection->socket.is_open()) return;
    const auto& request = connection->request.get();
    if (request.method() != http::verb::get && request.method() != http::verb::head) {
      connection->response.set(http::field::allow, "GET, HEAD");
      return Respond(connection, {.status = 405, .body = "these pages are read-only\n"});
    }
    Allow(connection, kTimeToMakePage);
    const std::string path =
        PathOf(absl::string_view(request.target().data(), request.target().size()));
    size_t worker = 0;
    while (worker < prefixes_.size() && !path.starts_with(prefixes_[worker])) ++worker;
    const std::weak_ptr<HttpConnection> asker = connection;
    asio::post(*workers_[worker], [this, asker, path] {
      if (asker.expired()) return;
      asio::post(io_, [this, asker, page = site_(path)]() mutable {
        if (const Handle waiting = asker.lock()) Respond(waiting, std::move(page));
      });
    });
  }

  void MakeRoomFor(size_t bytes) {
    while (true) {
      std::vector<Handle> writing = open_;
      std::erase_if(writing, [](const Handle& one) { return one->response.body().empty(); });
      size_t held = bytes;
      for (const Handle& one : writing) held += one->response.body().size();
      if (writing.empty() || held <= kMostUnsentBytes) return;
      CloseOneOf(writing);
    }
  }

  void Respond(const Handle& connection, Response page) {
    if (!connection->socket.is_open()) return;
    MakeRoomFor(page.body.size());
    http::response<http::string_body>& response = connection->response;
    response.result(static_cast<unsigned>(page.status));
    response.set(http::field::content_type, page.content_type);
    response.set(http::field::cache_control, "no-store");
    response.set("X-Content-Type-Options", "nosniff");
    response.set(http::field::date,
                 absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::Now(), absl::UTCTimeZone()));
    response.keep_alive(false);
    response.content_length(page.body.size());
    if (connection->request.get().method() != http::verb::head)
      response.body() = std::move(page.body);
    connection->unsent.emplace(response);
    Write(connection);
  }

  void Write(const Handle& connection) {
    Allow(connection, kLongestWriteStall);
    auto then = [this, connection](const error_code& error, size_t /*bytes*/) {
      if (error || !connection->socket.is_open()) return Close(connection);
      if (!connection->unsent->is_done()) return Write(connection);
      if (!connection->tls) return Close(connection);
      connection->tls->async_shutdown(
          [this, connection](const error_code& /*error*/) { Close(connection); });
    };
    if (connection->tls) {
      http::async_write_some(*connection->tls, *connection->unsent, std::move(then));
    } else {
      http::async_write_some(connection->socket, *connection->unsent, std::move(then));
    }
  }

  const Site site_;
  const std::vector<std::string> prefixes_;
  const ServedCertificate* const certificate_;
  std::unique_ptr<asio::ssl::context> tls_;
  int edition_ = 0;  // Of the certificate in `tls_`.
  asio::io_context io_;
  std::vector<Handle> open_;
  std::atomic<int> count_ = 0;
  std::vector<std::unique_ptr<asio::thread_pool>> workers_;  // After `io_`, which they post to.
  std::thread thread_;
};

}  // namespace

std::unique_ptr<HttpServer> HttpServer::Start(Site site, std::vector<std::string> prefixes,
                                              const ServedCertificate* certificate) {
  return std::make_unique<BeastServer>(std::move(site), std::move(prefixes), certificate);
}

}  // namespace railcheck
