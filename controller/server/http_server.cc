#include "controller/server/http_server.h"

#include <CivetServer.h>

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace railcheck {

namespace {

class PageHandler : public CivetHandler {
 public:
  explicit PageHandler(HttpServer::Site site) : site_(std::move(site)) {}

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
    HttpServer::Response response = site_(mg_get_request_info(connection)->local_uri);
    mg_response_header_start(connection, response.status);
    for (const auto& [name, value] : std::initializer_list<std::pair<const char*, std::string>>{
             {"Content-Type", response.content_type},
             {"Content-Length", absl::StrCat(response.body.size())},
             {"Cache-Control", "no-store"},
             {"X-Content-Type-Options", "nosniff"}})
      mg_response_header_add(connection, name, value.c_str(), -1);
    mg_response_header_send(connection);
    return std::move(response.body);
  }

  const HttpServer::Site site_;
};

}  // namespace

HttpServer::HttpServer() = default;
HttpServer::~HttpServer() = default;

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& address,
                                                              Site site) {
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
  http->handler_ = std::make_unique<PageHandler>(std::move(site));
  http->server_->addHandler("**", *http->handler_);
  return http;
}

int HttpServer::port() const { return server_->getListeningPorts().front(); }

}  // namespace railcheck
