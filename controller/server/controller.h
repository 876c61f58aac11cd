#ifndef RAILCHECK_CONTROLLER_SERVER_CONTROLLER_H_
#define RAILCHECK_CONTROLLER_SERVER_CONTROLLER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/transport_options.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

struct ControllerOptions {
  std::string state_dir;
  std::string listen = kDefaultController;
  std::string http = "127.0.0.1:9470";
  bool http_tls = false;
  bool temporary = false;  // No controller follows it, so it ends its runs when it stops.
  TransportOptions transport;
};

// A running controller. Destroying it stops it, and leaves its runs to the next where it can.
class Controller {
 public:
  // With an empty `spec` it admits any agent, and starts no run.
  static absl::StatusOr<std::unique_ptr<Controller>> Start(v1::FabricSpec spec,
                                                           const ControllerOptions& options);

  virtual ~Controller() = default;
  virtual int port() const = 0;
  virtual int http_port() const = 0;

  // Unless a run or a discovery is in progress, it begins none from now on. Returns whether so.
  virtual bool RetireIfIdle() = 0;
  // Goes on with this fabric, once it has retired. New connections wait meanwhile. After a failure
  // it serves nothing until another call succeeds.
  virtual absl::Status Load(v1::FabricSpec spec) = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_CONTROLLER_H_
