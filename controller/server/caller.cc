#include "controller/server/caller.h"

#include <grpc/grpc_security_constants.h>
#include <grpcpp/server_context.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/host_finder.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/timestamp.h"
#include "controller/discover/found_names.h"
#include "controller/model/profile_names.h"

namespace railcheck {

Caller::Caller(const Fabric& fabric, bool tls, const grpc::ServerContextBase& context)
    : fabric_(fabric) {
  if (!tls) return;
  certificate_.emplace();  // It has no role, unless the peer's can be read.
  const auto peer = context.auth_context();
  if (peer == nullptr) return;
  const std::vector<grpc::string_ref> pem =
      peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
  if (pem.empty()) return;
  const std::vector<X509Handle> parsed = ParseCertificates({pem[0].data(), pem[0].size()});
  if (!parsed.empty()) certificate_ = DescribeCertificate(*parsed[0]);
}

absl::Status Caller::Refusal(absl::string_view why) const {
  const std::vector<std::string>& names = certificate_->names;
  return absl::PermissionDeniedError(
      absl::StrCat("the certificate of ", Quoted(names.empty() ? "" : names[0]), " ", why));
}

// A connection can outlast the certificate that opened it.
absl::Status Caller::CheckUnexpired() const {
  if (absl::Now() <= certificate_->expires) return absl::OkStatus();
  return Refusal(absl::StrCat("expired at ", Timestamp(certificate_->expires), "; renew it"));
}

bool Caller::Names(const std::string& host) const {
  const HostId known = fabric_.MatchHost(host);
  HostFinder said;
  said.Add(host, 0);
  return std::ranges::any_of(certificate_->names, [&](const std::string& name) {
    return known != kNone ? fabric_.MatchHost(name) == known : said.Find(name).has_value();
  });
}

absl::Status Caller::May(Right right) const {
  if (!certificate_) return absl::OkStatus();
  RETURN_IF_ERROR(CheckUnexpired());
  if (Is(kOperatorRole) || (right <= Right::kRead && Is(kViewerRole)) ||
      (right <= Right::kFollowRun && Is(kEpilogRole)) ||
      (right == Right::kAskHealth && (Is(kAgentRole) || Is(kFleetRole))))
    return absl::OkStatus();
  return Refusal(right == Right::kOperate
                     ? absl::StrCat("is not an operator's (OU=", kOperatorRole,
                                    "); see `railcheck certs operator`")
                     : absl::StrCat("is not a viewer's (OU=", kViewerRole,
                                    ") or an operator's; see `railcheck certs viewer`"));
}

absl::Status Caller::MayStart(const v1::RunRequest& request) const {
  if (!certificate_ || Is(kOperatorRole) || !request.epilog()) return May(Right::kOperate);
  if (!Is(kEpilogRole))
    return Refusal(
        "may not test a host; issue it with `railcheck certs --epilog`, or use an operator's");
  v1::RunRequest usual;
  usual.set_profile(kEpilog);
  usual.set_hosts(request.hosts());
  usual.set_epilog(true);
  usual.set_wait_for_agents_seconds(0);
  // Anything more could load other hosts, or waive a fault.
  if (usual.SerializeAsString() != request.SerializeAsString() || !IsHostName(request.hosts()))
    return May(Right::kOperate);
  return MaySpeakFor(request.hosts());
}

absl::Status Caller::MaySpeakFor(const std::string& host) const {
  if (!certificate_) return absl::OkStatus();
  RETURN_IF_ERROR(CheckUnexpired());
  if (Is(kFleetRole) || (Is(kAgentRole) && Names(host))) return absl::OkStatus();
  return Refusal(
      Is(kAgentRole)
          ? absl::StrCat("does not name the host ", Quoted(host),
                         "; give each host its own, or all a fleet certificate")
          : absl::StrCat("is not an agent's (OU=", kAgentRole, "); see `railcheck certs agent`"));
}

}  // namespace railcheck
