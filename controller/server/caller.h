#ifndef RAILCHECK_CONTROLLER_SERVER_CALLER_H_
#define RAILCHECK_CONTROLLER_SERVER_CALLER_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "common/certificate.h"
#include "controller/topology/fabric.h"
#include "railcheck/v1/operator.pb.h"

namespace grpc {
class ServerContextBase;
}  // namespace grpc

namespace railcheck {

// Who is on the other end of a call, and what they may do. Each refusal is PermissionDenied, and
// names what is missing.
class Caller {
 public:
  enum class Right : uint8_t { kAskHealth, kFollowRun, kRead, kOperate };

  // Without TLS, anybody may do anything. `fabric` must outlive this.
  Caller(const Fabric& fabric, bool tls, const grpc::ServerContextBase& context);

  absl::Status May(Right right) const;
  absl::Status MayStart(const v1::RunRequest& request) const;
  absl::Status MaySpeakFor(const std::string& host) const;

  // Unset without TLS.
  const std::optional<Certificate>& certificate() const { return certificate_; }

 private:
  bool Is(const char* role) const { return certificate_->roles.contains(role); }
  bool Names(const std::string& host) const;
  absl::Status Refusal(absl::string_view why) const;
  absl::Status CheckUnexpired() const;

  const Fabric& fabric_;
  std::optional<Certificate> certificate_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_CALLER_H_
