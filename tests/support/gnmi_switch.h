#ifndef RAILCHECK_TESTS_SUPPORT_GNMI_SWITCH_H_
#define RAILCHECK_TESTS_SUPPORT_GNMI_SWITCH_H_

#include <grpcpp/server.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "railcheck/v1/switch.pb.h"

namespace railcheck {

// Writes a self-signed switch.pem for 127.0.0.1 and its switch.key.
void MakeSwitchCertificate(const std::string& folder);

// A gNMI server that tells a switch's facts as one platform does, with its quirks. It shares no
// table with the readers.
class GnmiSwitch {
 public:
  struct Setting {
    std::string platform;
    std::string folder;  // Of its certificate.
    std::function<v1::SwitchFacts()> facts;
    std::string address = "127.0.0.1:0";
    std::string password = "right-password";  // Of the user "reader".
    bool wants_certificate = false;           // The same one, in place of a password.
    bool floods = false;                      // Its samples never end.
  };

  explicit GnmiSwitch(Setting setting);
  ~GnmiSwitch();

  int port() const { return port_; }
  int refusals() const { return refusals_; }

 private:
  class Service;

  std::atomic<int> refusals_ = 0;
  int port_ = 0;
  std::unique_ptr<Service> service_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_GNMI_SWITCH_H_
