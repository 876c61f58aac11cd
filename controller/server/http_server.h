#ifndef RAILCHECK_CONTROLLER_SERVER_HTTP_SERVER_H_
#define RAILCHECK_CONTROLLER_SERVER_HTTP_SERVER_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

class CivetHandler;
class CivetServer;

namespace railcheck {

// Serves a few read-only pages.
class HttpServer {
 public:
  struct Response {
    int status = 200;
    std::string content_type = "text/plain; charset=utf-8";
    std::string body;
  };
  // Takes a decoded path. Called on the server's threads.
  using Site = std::function<Response(const std::string&)>;

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address, Site site);
  ~HttpServer();

  int port() const;

 private:
  HttpServer();

  std::unique_ptr<CivetHandler> handler_;
  std::unique_ptr<CivetServer> server_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_HTTP_SERVER_H_
