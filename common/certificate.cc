#include "common/certificate.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/file.h"
#include "common/status_macros.h"
#include "common/timestamp.h"

namespace railcheck {

namespace {

constexpr size_t kLargestPem = 1 << 20;

BioHandle Reading(absl::string_view text) {
  return BioHandle(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

// Without this, OpenSSL asks the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

std::string Utf8Of(const ASN1_STRING* text) {
  unsigned char* bytes = nullptr;
  const int length = ASN1_STRING_to_UTF8(&bytes, text);
  std::string result(reinterpret_cast<const char*>(bytes), std::max(length, 0));
  OPENSSL_free(bytes);
  return result;
}

std::vector<std::string> SubjectFields(const X509& certificate, int field) {
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  std::vector<std::string> values;
  for (int i = X509_NAME_get_index_by_NID(subject, field, -1); i >= 0;
       i = X509_NAME_get_index_by_NID(subject, field, i))
    values.push_back(Utf8Of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, i))));
  return values;
}

absl::Time TimeIn(const ASN1_TIME* time) {
  tm parts{};
  return ASN1_TIME_to_tm(time, &parts) == 1 ? absl::FromTM(parts, absl::UTCTimeZone())
                                            : absl::UnixEpoch();
}

absl::StatusOr<std::string> ReadPem(const std::string& folder, const char* name) {
  absl::StatusOr<std::string> text = ReadFile(absl::StrCat(folder, "/", name), kLargestPem);
  if (text.ok()) return text;
  return absl::InvalidArgumentError(
      absl::StrCat(text.status().message(),
                   "; --tls-dir needs ca.crt, tls.crt and tls.key, which `railcheck certs` makes"));
}

}  // namespace

std::vector<X509Handle> ParseCertificates(absl::string_view pem) {
  const BioHandle text = Reading(pem);
  std::vector<X509Handle> all;
  while (X509* next = PEM_read_bio_X509(text.get(), nullptr, NoPassword, nullptr))
    all.emplace_back(next);
  ERR_clear_error();  // The thread's next TLS call would take it for its own.
  return all;
}

KeyHandle ParseKey(absl::string_view pem) {
  KeyHandle key(PEM_read_bio_PrivateKey(Reading(pem).get(), nullptr, NoPassword, nullptr));
  ERR_clear_error();
  return key;
}

Certificate DescribeCertificate(const X509& certificate) {
  const std::vector<std::string> units = SubjectFields(certificate, NID_organizationalUnitName);
  Certificate described{.names = SubjectFields(certificate, NID_commonName),
                        .roles = {units.begin(), units.end()},
                        .begins = TimeIn(X509_get0_notBefore(&certificate)),
                        .expires = TimeIn(X509_get0_notAfter(&certificate))};
  const OpenSslHandle<GENERAL_NAMES, GENERAL_NAMES_free> others(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(others.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(others.get(), i);
    if (name->type == GEN_DNS) described.names.push_back(Utf8Of(name->d.dNSName));
  }
  return described;
}

absl::StatusOr<TlsFiles> ReadTlsFiles(const std::string& folder) {
  TlsFiles files{.ca_expires = absl::InfiniteFuture()};
  ASSIGN_OR_RETURN(files.ca, ReadPem(folder, "ca.crt"));
  ASSIGN_OR_RETURN(files.certificate, ReadPem(folder, "tls.crt"));
  ASSIGN_OR_RETURN(files.key, ReadPem(folder, "tls.key"));
  const auto wrong = [&](const auto&... words) {
    return absl::InvalidArgumentError(absl::StrCat(folder, "/", words...));
  };

  const std::vector<X509Handle> authorities = ParseCertificates(files.ca);
  if (authorities.empty())
    return wrong("ca.crt holds no PEM certificate; copy the authority's there");
  for (const X509Handle& authority : authorities)
    files.ca_expires = std::min(files.ca_expires, DescribeCertificate(*authority).expires);

  const std::vector<X509Handle> chain = ParseCertificates(files.certificate);
  if (chain.empty())
    return wrong("tls.crt holds no PEM certificate; issue one with `railcheck certs`");
  const KeyHandle key = ParseKey(files.key);
  if (key == nullptr)
    return wrong("tls.key holds no PEM key without a password; `openssl pkey` writes one");
  if (EVP_PKEY_eq(X509_get0_pubkey(chain[0].get()), key.get()) != 1) {
    ERR_clear_error();
    return wrong("tls.key does not belong to the first certificate of tls.crt; copy both anew");
  }
  const Certificate own = DescribeCertificate(*chain[0]);
  files.expires = own.expires;
  if (absl::Now() > own.expires)
    return wrong("tls.crt expired at ", Timestamp(own.expires),
                 "; renew it with `railcheck certs --force`");
  if (absl::Now() < own.begins)
    return wrong("tls.crt is not valid until ", Timestamp(own.begins), "; check this host's clock");
  return files;
}

}  // namespace railcheck
