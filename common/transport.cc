#include "common/transport.h"

#include <arpa/inet.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <openssl/crypto.h>

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "common/served_certificate.h"
#include "common/status_macros.h"

#if __has_include("absl/log/initialize.h")
#include "absl/log/initialize.h"

// Newer gRPC logs through Abseil, which prints every level until this is called, and then errors.
[[gnu::constructor]] static void PrintOnlyErrorsOfGrpc() { absl::InitializeLog(); }
#endif

namespace railcheck {
namespace {

constexpr int kMaxMessageBytes = 256 << 20;

// Both sides ping, so that each notices a peer that vanished without closing its socket.
constexpr std::pair<const char*, int> kSharedArguments[] = {
    {GRPC_ARG_KEEPALIVE_TIME_MS, 30'000},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMs},
    {"grpc.http2.ping_timeout_ms", kKeepaliveTimeoutMs},  // Newer gRPC heeds only this.
    {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
};

bool IsLoopback(const std::string& host) {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 == 127;
  return host == "localhost" || host == "[::1]";
}

}  // namespace

void StopCheckingLockOrder() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

absl::Status CheckAddress(const std::string& address, const TransportOptions& options) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > 65535) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", address, "' is not an address; write HOST:PORT, as ", kDefaultController));
  }
  if (options.insecure && !options.tls_dir.empty()) {
    return absl::InvalidArgumentError("--insecure and --tls-dir exclude each other; give one");
  }
  if (!options.insecure && options.tls_dir.empty() && !IsLoopback(address.substr(0, colon))) {
    return absl::InvalidArgumentError(absl::StrCat(
        address, " is not a loopback address; give --tls-dir DIR, or --insecure for plaintext"));
  }
  return absl::OkStatus();
}

void KeepOpenSslAtExit() { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

absl::StatusOr<std::shared_ptr<grpc::Channel>> DialController(const std::string& address,
                                                              const TransportOptions& options) {
  RETURN_IF_ERROR(CheckAddress(address, options));
  StopCheckingLockOrder();
  auto credentials = grpc::InsecureChannelCredentials();
  if (!options.tls_dir.empty()) {
    ASSIGN_OR_RETURN(const TlsFiles files, ReadTlsFiles(options.tls_dir));
    credentials = grpc::SslCredentials({files.ca, files.key, files.certificate});
  }
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kSharedArguments) arguments.SetInt(name, value);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 200);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 3'000);
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  return grpc::CreateCustomChannel(address, credentials, arguments);
}

std::shared_ptr<grpc::ServerCredentials> ConfigureServer(const ServedCertificate* certificate,
                                                         grpc::ServerBuilder& builder) {
  StopCheckingLockOrder();
  auto credentials = grpc::InsecureServerCredentials();
  if (certificate != nullptr) {
    grpc::experimental::TlsServerCredentialsOptions tls(
        std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
            certificate->identity_path(), certificate->identity_path(), certificate->ca_path(),
            /*refresh_interval_sec=*/1));
    tls.watch_root_certs();
    tls.watch_identity_key_cert_pairs();
    tls.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
    credentials = grpc::experimental::TlsServerCredentials(tls);
  }
  for (const auto& [name, value] : kSharedArguments) builder.AddChannelArgument(name, value);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  return credentials;
}

void ConfigureListener(const std::string& address, const ServedCertificate* certificate,
                       grpc::ServerBuilder& builder, int* bound_port) {
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // A second server must fail.
  builder.AddListeningPort(address, ConfigureServer(certificate, builder), bound_port);
}

}  // namespace railcheck
