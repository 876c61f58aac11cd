#ifndef RAILCHECK_COMMON_TRANSPORT_FLAGS_H_
#define RAILCHECK_COMMON_TRANSPORT_FLAGS_H_

#include <CLI/CLI.hpp>

#include "common/transport_options.h"

namespace railcheck {

// The flags that all three programs share.
inline void AddTransportFlags(CLI::App& app, TransportOptions& options) {
  app.add_option("--tls-dir", options.tls_dir, "Mutual TLS with ca.crt, tls.crt and tls.key")
      ->option_text("DIR");
  app.add_flag("--insecure", options.insecure, "Plaintext, also beyond loopback");
}

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_TRANSPORT_FLAGS_H_
