#ifndef RAILCHECK_COMMON_TRANSPORT_H_
#define RAILCHECK_COMMON_TRANSPORT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/transport_options.h"

namespace grpc {
class Channel;
class ServerBuilder;
class ServerCredentials;
}  // namespace grpc

namespace railcheck {

class ServedCertificate;

// A peer that leaves a ping or data unanswered for this long is gone.
inline constexpr int kKeepaliveTimeoutMs = 20'000;

// Fails with InvalidArgument unless `address` is HOST:PORT and the options allow its use.
absl::Status CheckAddress(const std::string& address, const TransportOptions& options);

// A channel to the controller at `address` (HOST:PORT), with its own connection. It connects when
// first used. Fails with InvalidArgument if the address or the options cannot work.
absl::StatusOr<std::shared_ptr<grpc::Channel>> DialController(const std::string& address,
                                                              const TransportOptions& options);

// Sets what every connection to the server needs, and gives the credentials for them. Without a
// certificate they are plaintext.
std::shared_ptr<grpc::ServerCredentials> ConfigureServer(const ServedCertificate* certificate,
                                                         grpc::ServerBuilder& builder);

// The same, and makes gRPC itself listen on `address`. Once the server has started, `bound_port`
// holds the port, or 0 if it could not be bound.
void ConfigureListener(const std::string& address, const ServedCertificate* certificate,
                       grpc::ServerBuilder& builder, int* bound_port);

// gRPC shuts down on threads of its own, which may still use OpenSSL while the process exits. Call
// this before anything else does.
void KeepOpenSslAtExit();

// Debian's Abseil checks the order of all locks, which gRPC takes many of for each message. The
// check holds one lock for the whole process.
void StopCheckingLockOrder();

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_TRANSPORT_H_
