#ifndef RAILCHECK_COMMON_OPENSSL_H_
#define RAILCHECK_COMMON_OPENSSL_H_

#include <openssl/bio.h>
#include <openssl/evp.h>
#include <openssl/x509.h>

#include <memory>

namespace railcheck {

template <typename T, void (*kFree)(T*)>
struct OpenSslFreer {
  void operator()(T* object) const { kFree(object); }
};

template <typename T, void (*kFree)(T*)>
using OpenSslHandle = std::unique_ptr<T, OpenSslFreer<T, kFree>>;

using BioHandle = OpenSslHandle<BIO, BIO_free_all>;
using KeyHandle = OpenSslHandle<EVP_PKEY, EVP_PKEY_free>;
using X509Handle = OpenSslHandle<X509, X509_free>;

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_OPENSSL_H_
