// Linked into every program. The host's openssl.cnf is for the host's OpenSSL, and may name
// providers and engines that a bundled one must not load. With the host's own OpenSSL it applies as
// usual.

#include <dlfcn.h>
#include <openssl/crypto.h>

#include <string_view>

namespace railcheck {
namespace {

bool OpensslIsBundled() {
  Dl_info library{};
  // The text lies in the library, whereas a function's address may be that of a stub in the
  // program.
  return dladdr(OpenSSL_version(OPENSSL_VERSION), &library) != 0 &&
         std::string_view(library.dli_fname).find("/lib/railcheck") != std::string_view::npos;
}

// OpenSSL keeps its first choice. A variable would do too, but ssh and srun would inherit it.
[[gnu::constructor]] void SkipHostOpensslConfig() {
  if (OpensslIsBundled()) OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
}

}  // namespace
}  // namespace railcheck
