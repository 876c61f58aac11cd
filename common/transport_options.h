#ifndef RAILCHECK_COMMON_TRANSPORT_OPTIONS_H_
#define RAILCHECK_COMMON_TRANSPORT_OPTIONS_H_

#include <string>

namespace railcheck {

inline constexpr char kDefaultController[] = "127.0.0.1:7470";

// The --tls-dir and --insecure flags. With neither, only loopback addresses are allowed.
struct TransportOptions {
  std::string tls_dir;  // Holds ca.crt, tls.crt and tls.key.
  bool insecure = false;
};

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_TRANSPORT_OPTIONS_H_
