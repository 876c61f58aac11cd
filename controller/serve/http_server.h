#ifndef RAILCHECK_CONTROLLER_SERVE_HTTP_SERVER_H_
#define RAILCHECK_CONTROLLER_SERVE_HTTP_SERVER_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

class CivetHandler;
class CivetServer;

namespace railcheck {

// Serves a few read-only pages.
class HttpServer {
 public:
  struct Page {
    std::string path;
    std::string content_type;
    std::function<std::string()> body;  // Called on the server's threads.
  };

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address,
                                                           std::vector<Page> pages);
  ~HttpServer();

  int port() const;

 private:
  HttpServer();

  std::vector<std::unique_ptr<CivetHandler>> handlers_;
  std::unique_ptr<CivetServer> server_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVE_HTTP_SERVER_H_
