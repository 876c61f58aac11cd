#ifndef RAILCHECK_CONTROLLER_SERVER_HTTP_SERVER_H_
#define RAILCHECK_CONTROLLER_SERVER_HTTP_SERVER_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace railcheck {

class ServedCertificate;

// Serves a few read-only pages, one for each connection. Slow clients hold up no other.
class HttpServer {
 public:
  struct Response {
    int status = 200;
    std::string content_type = "text/plain; charset=utf-8";
    std::string body;
  };
  // Takes a decoded path. Called on the server's threads.
  using Site = std::function<Response(const std::string&)>;

  // Beyond this, a new connection closes an old one.
  static constexpr int kMostConnections = 64;

  // The paths under each of `prefixes` have a thread of their own, and all others share one.
  // `certificate` must outlive this. Without one it is plaintext.
  static std::unique_ptr<HttpServer> Start(Site site, std::vector<std::string> prefixes,
                                           const ServedCertificate* certificate);
  virtual ~HttpServer() = default;

  // Takes over a connected socket. Any thread may call these.
  virtual void Serve(int descriptor) = 0;
  virtual int connections() const = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_HTTP_SERVER_H_
