#include "cli/authority.h"

#include <arpa/inet.h>
#include <openssl/bn.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/certificate.h"
#include "common/timestamp.h"

namespace railcheck {

namespace {

constexpr absl::Duration kClockSlack =
    absl::Hours(24);  // A new cluster's clocks may not be set yet.
constexpr size_t kLongestCommonName = 64;

using Extensions = std::vector<std::pair<int, std::string>>;

absl::Status CannotSign() {
  std::array<char, 256> cause{};
  ERR_error_string_n(ERR_get_error(), cause.data(), cause.size());
  return absl::InternalError(absl::StrCat("cannot make a certificate: ", cause.data()));
}

bool AddToSubject(X509& certificate, int field, const std::string& value) {
  return X509_NAME_add_entry_by_NID(X509_get_subject_name(&certificate), field, MBSTRING_UTF8,
                                    reinterpret_cast<const unsigned char*>(value.c_str()), -1, -1,
                                    0) == 1;
}

bool AddExtensions(X509& certificate, X509& issuer, const Extensions& extensions) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, &issuer, &certificate, nullptr, nullptr, 0);
  return std::all_of(extensions.begin(), extensions.end(), [&](const auto& wanted) {
    const OpenSslHandle<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, wanted.first, wanted.second.c_str()));
    return extension != nullptr && X509_add_ext(&certificate, extension.get(), -1) == 1;
  });
}

std::string TextIn(BIO& memory) {
  char* text = nullptr;
  const size_t length = BIO_get_mem_data(&memory, &text);
  return {text, length};
}

// Without an issuer it signs itself.
absl::StatusOr<Issued> Sign(const Authority::Subject& subject, absl::Time expires,
                            const Extensions& extensions, X509* issuer, EVP_PKEY* issuer_key) {
  const KeyHandle key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const X509Handle made(X509_new());
  const OpenSslHandle<BIGNUM, BN_free> serial(BN_new());
  const BioHandle certificate_pem(BIO_new(BIO_s_mem()));
  const BioHandle key_pem(BIO_new(BIO_s_mem()));
  if (!key || !made || !serial || !certificate_pem || !key_pem) return CannotSign();
  if (issuer == nullptr) {
    issuer = made.get();
    issuer_key = key.get();
  }
  const bool is_made =
      X509_set_version(made.get(), X509_VERSION_3) == 1 &&
      BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made.get())) != nullptr &&
      ASN1_TIME_set(X509_getm_notBefore(made.get()), absl::ToTimeT(absl::Now() - kClockSlack)) !=
          nullptr &&
      ASN1_TIME_set(X509_getm_notAfter(made.get()), absl::ToTimeT(expires)) != nullptr &&
      std::all_of(subject.roles.begin(), subject.roles.end(),
                  [&](const std::string& role) {
                    return AddToSubject(*made, NID_organizationalUnitName, role);
                  }) &&
      AddToSubject(*made, NID_commonName, subject.name) &&
      X509_set_issuer_name(made.get(), X509_get_subject_name(issuer)) == 1 &&
      X509_set_pubkey(made.get(), key.get()) == 1 &&
      AddExtensions(*made, *issuer, {{NID_subject_key_identifier, "hash"}}) &&
      AddExtensions(*made, *issuer, extensions) &&
      X509_sign(made.get(), issuer_key, EVP_sha256()) > 0 &&
      PEM_write_bio_X509(certificate_pem.get(), made.get()) == 1 &&
      PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) ==
          1;
  if (!is_made) return CannotSign();
  return Issued{TextIn(*certificate_pem), TextIn(*key_pem)};
}

std::string AlternativeName(const std::string& host) {
  in6_addr address{};
  const bool is_address = inet_pton(AF_INET, host.c_str(), &address) == 1 ||
                          inet_pton(AF_INET6, host.c_str(), &address) == 1;
  return absl::StrCat(is_address ? "IP:" : "DNS:", host);
}

}  // namespace

absl::StatusOr<Issued> Authority::Create(absl::Duration life) {
  return Sign({.name = absl::StrCat("railcheck authority of ", Timestamp(absl::Now()))},
              absl::Now() + life,
              {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
               {NID_key_usage, "critical,keyCertSign,cRLSign"}},
              nullptr, nullptr);
}

absl::StatusOr<Authority> Authority::Open(const Issued& own) {
  std::vector<X509Handle> certificates = ParseCertificates(own.certificate);
  KeyHandle key = ParseKey(own.key);
  if (certificates.empty() || key == nullptr ||
      X509_check_private_key(certificates[0].get(), key.get()) != 1 ||
      X509_check_ca(certificates[0].get()) == 0)
    return absl::InvalidArgumentError(
        "ca.crt and ca.key are not an authority's certificate and its key, in PEM and without a "
        "password");
  if (const absl::Time expires = DescribeCertificate(*certificates[0]).expires;
      expires < absl::Now())
    return absl::InvalidArgumentError(absl::StrCat("the authority expired at ", Timestamp(expires),
                                                   "; make a new one in another --dir"));
  return Authority(std::move(certificates[0]), std::move(key));
}

absl::StatusOr<Issued> Authority::Issue(const Subject& subject, absl::Duration life) const {
  Extensions extensions = {{NID_basic_constraints, "critical,CA:FALSE"},
                           {NID_key_usage, "critical,digitalSignature"},
                           {NID_ext_key_usage, subject.serves ? "serverAuth" : "clientAuth"},
                           {NID_authority_key_identifier, "keyid,issuer"}};
  if (!subject.hosts.empty()) {
    extensions.emplace_back(
        NID_subject_alt_name,
        absl::StrJoin(subject.hosts, ",", [](std::string* out, const std::string& host) {
          *out += AlternativeName(host);
        }));
  }
  Subject fitting = subject;
  // A name that was merely cut short could be another host's.
  if (fitting.name.size() > kLongestCommonName) fitting.name = "(a long name)";
  return Sign(fitting, std::min(absl::Now() + life, DescribeCertificate(*certificate_).expires),
              extensions, certificate_.get(), key_.get());
}

}  // namespace railcheck
