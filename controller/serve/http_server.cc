#include "controller/serve/http_server.h"

#include <CivetServer.h>

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace railcheck {

namespace {

class PageHandler : public CivetHandler {
 public:
  explicit PageHandler(HttpServer::Page page) : page_(std::move(page)) {}

  bool handleGet(CivetServer* /*server*/, mg_connection* connection) override {
    const std::string body = SendHeaders(connection);
    mg_write(connection, body.data(), body.size());
    return true;
  }

  bool handleHead(CivetServer* /*server*/, mg_connection* connection) override {
    SendHeaders(connection);
    return true;
  }

 private:
  std::string SendHeaders(mg_connection* connection) const {
    std::string body = page_.body();
    mg_send_http_ok(connection, page_.content_type.c_str(), static_cast<int64_t>(body.size()));
    return body;
  }

  const HttpServer::Page page_;
};

}  // namespace

HttpServer::HttpServer() = default;
HttpServer::~HttpServer() = default;

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& address,
                                                              std::vector<Page> pages) {
  std::unique_ptr<HttpServer> http(new HttpServer);
  try {
    // With no document root, it serves no files.
    http->server_ = std::make_unique<CivetServer>(std::vector<std::string>{
        "listening_ports", address, "num_threads", "4", "request_timeout_ms", "10000"});
  } catch (const CivetException&) {
    return absl::UnavailableError(
        absl::StrCat("cannot serve HTTP on ", address,
                     ": it is in use, or not an address of this host; give another with --http"));
  }
  for (Page& page : pages) {
    const std::string exact_path = page.path + "$";
    http->server_->addHandler(
        exact_path, *http->handlers_.emplace_back(std::make_unique<PageHandler>(std::move(page))));
  }
  return http;
}

int HttpServer::port() const { return server_->getListeningPorts().front(); }

}  // namespace railcheck
