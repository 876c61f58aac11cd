#include "controller/switches/snmp_client.h"

#include <netdb.h>
#include <poll.h>

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"
#include "controller/switches/snmp_tables.h"

// clang-format off: the configuration must come first.
#include <net-snmp/library/large_fd_set.h>
#include <net-snmp/net-snmp-config.h>
#include <net-snmp/net-snmp-includes.h>
// clang-format on

namespace railcheck {

namespace {

constexpr size_t kMostSnmpRows = 50'000;  // Of one column.
constexpr size_t kLongestSnmpValue = 512;
constexpr int kRowsAtOnce = 40;
constexpr int kSnmpRetries = 1;

using Oid = std::vector<oid>;

// The library is not thread-safe. It is held for each call, and never while a switch is waited for.
std::unique_lock<std::mutex> LockLibrary() {
  static std::mutex mutex;
  static std::once_flag once;
  std::call_once(once, [] {
    for (const int flag :
         {NETSNMP_DS_LIB_DONT_READ_CONFIGS, NETSNMP_DS_LIB_DONT_PERSIST_STATE,
          NETSNMP_DS_LIB_DISABLE_PERSISTENT_LOAD, NETSNMP_DS_LIB_DISABLE_PERSISTENT_SAVE,
          NETSNMP_DS_LIB_DONT_LOAD_HOST_FILES, NETSNMP_DS_LIB_ALARM_DONT_USE_SIG})
      netsnmp_ds_set_boolean(NETSNMP_DS_LIBRARY_ID, flag, 1);
    netsnmp_set_mib_directory("");
    netsnmp_register_loghandler(NETSNMP_LOGHANDLER_NONE, LOG_DEBUG);
    init_snmp("railcheck");
  });
  return std::unique_lock(mutex);
}

// The library would resolve a name with its lock held.
absl::StatusOr<std::string> PeerOf(const SwitchRequest& request) {
  const addrinfo wanted{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(request.host.c_str(), nullptr, &wanted, &found); error != 0)
    return absl::UnavailableError(absl::StrCat("the name ", request.host, " cannot be resolved (",
                                               gai_strerror(error), "); give its `address`"));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  std::array<char, NI_MAXHOST> ip{};
  getnameinfo(found->ai_addr, found->ai_addrlen, ip.data(), ip.size(), nullptr, 0, NI_NUMERICHOST);
  return found->ai_family == AF_INET6 ? absl::StrCat("udp6:[", ip.data(), "]:", request.port)
                                      : absl::StrCat("udp:", ip.data(), ":", request.port);
}

u_char* BytesOf(std::string& text) { return reinterpret_cast<u_char*>(text.data()); }

absl::Status SetUserKeys(Credentials& login, netsnmp_session& settings) {
  const int auth =
      usm_lookup_auth_type(login.auth_protocol.empty() ? "SHA" : login.auth_protocol.c_str());
  const int privacy =
      usm_lookup_priv_type(login.priv_protocol.empty() ? "AES" : login.priv_protocol.c_str());
  if (auth < 0 || privacy < 0)
    return absl::InvalidArgumentError(
        "its credentials name an unknown protocol; `auth_protocol` is MD5, SHA, SHA-224, SHA-256, "
        "SHA-384 or SHA-512, and `priv_protocol` DES, AES, AES-192 or AES-256");
  settings.version = SNMP_VERSION_3;
  settings.securityModel = SNMP_SEC_MODEL_USM;
  settings.securityName = login.username.data();
  settings.securityNameLen = login.username.size();
  settings.securityLevel =
      login.priv_password.empty() ? SNMP_SEC_LEVEL_AUTHNOPRIV : SNMP_SEC_LEVEL_AUTHPRIV;
  settings.securityAuthProto = sc_get_auth_oid(auth, &settings.securityAuthProtoLen);
  const auto derive = [&](std::string& phrase, u_char* key, size_t& length) {
    length = USM_AUTH_KU_LEN;
    return generate_Ku(settings.securityAuthProto, settings.securityAuthProtoLen, BytesOf(phrase),
                       phrase.size(), key, &length) == SNMPERR_SUCCESS;
  };
  if (!login.priv_password.empty())
    settings.securityPrivProto = sc_get_priv_oid(privacy, &settings.securityPrivProtoLen);
  if (derive(login.auth_password, settings.securityAuthKey, settings.securityAuthKeyLen) &&
      (login.priv_password.empty() ||
       derive(login.priv_password, settings.securityPrivKey, settings.securityPrivKeyLen)))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "no key can be made from its passwords; choose another `auth_protocol`");
}

// Unset for a value that is neither a number nor text.
std::optional<std::string> ValueText(const netsnmp_variable_list& variable) {
  switch (variable.type) {
    case ASN_INTEGER:
      return absl::StrCat(*variable.val.integer);
    case ASN_COUNTER:
    case ASN_GAUGE:
    case ASN_TIMETICKS:
      return absl::StrCat(static_cast<uint32_t>(*variable.val.integer));
    case ASN_COUNTER64:
      return absl::StrCat(uint64_t{variable.val.counter64->high} << 32 |
                          variable.val.counter64->low);
    case ASN_OCTET_STR:
      return std::string(variable.val.string,
                         variable.val.string + std::min(variable.val_len, kLongestSnmpValue));
    default:
      return std::nullopt;
  }
}

class SnmpSession {
 public:
  explicit SnmpSession(const SwitchRequest& request)
      : request_(request), deadline_(absl::Now() + request.patience) {}
  SnmpSession(const SnmpSession&) = delete;
  SnmpSession& operator=(const SnmpSession&) = delete;

  ~SnmpSession() {
    const std::unique_lock lock = LockLibrary();
    if (handle_ != nullptr) snmp_sess_close(handle_);
  }

  absl::Status Open() {
    ASSIGN_OR_RETURN(std::string peer, PeerOf(request_));
    Credentials login = request_.login;
    const std::unique_lock lock = LockLibrary();
    netsnmp_session settings;
    snmp_sess_init(&settings);
    settings.peername = peer.data();
    settings.retries = kSnmpRetries;
    settings.timeout = absl::ToInt64Microseconds(kContactPatience) / (kSnmpRetries + 1);
    settings.flags |= SNMP_FLAGS_DONT_PROBE;  // The library's own probe would block.
    settings.version = SNMP_VERSION_2c;
    settings.community = BytesOf(login.community);
    settings.community_len = login.community.size();
    if (login.community.empty()) RETURN_IF_ERROR(SetUserKeys(login, settings));
    handle_ = snmp_sess_open(&settings);
    if (handle_ == nullptr)
      return absl::UnavailableError(absl::StrCat("no socket could be opened to ",
                                                 request_.Address(),
                                                 "; check the controller's limit of open files"));
    snmp_sess_session(handle_)->flags |= SNMP_FLAGS_DONT_PROBE;  // Opening clears it.
    return absl::OkStatus();
  }

  // The wait for other switches' logins is not this one's time.
  void RestartDeadline() { deadline_ = absl::Now() + request_.patience; }

  // SNMPv3's keys depend on the switch's engine id, which it gives to anyone who asks.
  absl::Status FindEngine() {
    std::unique_lock lock = LockLibrary();
    netsnmp_pdu* probe = snmp_pdu_create(SNMP_MSG_GET);
    probe->version = SNMP_VERSION_3;
    probe->securityName = strdup("");
    probe->securityLevel = SNMP_SEC_LEVEL_NOAUTH;
    probe->securityModel = SNMP_SEC_MODEL_USM;
    const absl::Status asked = Exchange(probe, lock);
    netsnmp_session& session = *snmp_sess_session(handle_);
    if (session.securityEngineIDLen == 0) return asked.ok() ? Silent() : asked;
    // The library keeps users for good, and this one's password may have changed.
    if (usmUser* known = usm_get_user(session.securityEngineID, session.securityEngineIDLen,
                                      session.securityName)) {
      usm_remove_user(known);
      usm_free_user(known);
    }
    return usm_create_user_from_session(&session) == SNMPERR_SUCCESS
               ? absl::OkStatus()
               : absl::InvalidArgumentError(
                     "its keys cannot be used; choose another `priv_protocol`");
  }

  absl::StatusOr<SnmpRows> Walk(const std::string& text) {
    Oid root;
    for (const absl::string_view part : absl::StrSplit(text, '.')) {
      if (!absl::SimpleAtoi(part, &root.emplace_back())) return absl::InternalError("bad OID");
    }
    SnmpRows rows;
    for (Oid last = root; rows.size() < kMostSnmpRows;) {
      std::unique_lock lock = LockLibrary();
      netsnmp_pdu* question = snmp_pdu_create(SNMP_MSG_GETBULK);
      question->non_repeaters = 0;
      question->max_repetitions = kRowsAtOnce;
      snmp_add_null_var(question, last.data(), last.size());
      RETURN_IF_ERROR(Exchange(question, lock));
      if (variables_.empty()) return rows;
      for (auto& [name, value] : variables_) {
        // At the end of its tree an agent repeats the name. Some list rows out of order.
        if (name.size() <= root.size() || !std::equal(root.begin(), root.end(), name.begin()) ||
            !value ||
            !rows.emplace(absl::StrJoin(name.begin() + std::ssize(root), name.end(), "."),
                          *std::move(value))
                 .second)
          return rows;
        last = name;
      }
    }
    return absl::OutOfRangeError("it sent more than any switch has to tell; check its `address`");
  }

 private:
  absl::Status Silent() const {
    if (has_answered_) return request_.TooSlow();
    return absl::UnavailableError(
        absl::StrCat("nothing answers at ", request_.Address(),
                     ", which is also what a wrong community or privacy password gets; check its "
                     "`address`, its access list and ",
                     request_.access.credentials()));
  }

  static int OnAnswer(int operation, netsnmp_session* /*session*/, int /*id*/, netsnmp_pdu* answer,
                      void* self) {
    static_cast<SnmpSession*>(self)->Take(operation, answer);
    return 1;
  }

  void Take(int operation, netsnmp_pdu* answer) {
    if (operation == NETSNMP_CALLBACK_OP_RESEND || outcome_) return;
    const bool is_answer = operation == NETSNMP_CALLBACK_OP_RECEIVED_MESSAGE;
    const bool is_report = is_answer && answer->command == SNMP_MSG_REPORT;
    // After that one the library asks again by itself.
    if (is_report && snmpv3_get_report_type(answer) == SNMPERR_NOT_IN_TIME_WINDOW) return;
    if (operation == NETSNMP_CALLBACK_OP_SEC_ERROR || is_report ||
        (is_answer && answer->errstat == SNMP_ERR_AUTHORIZATIONERROR)) {
      outcome_ = request_.Refused();
    } else if (!is_answer) {
      outcome_ = Silent();
    } else {
      has_answered_ = true;
      outcome_ = absl::OkStatus();
      for (const auto* at = answer->variables; at != nullptr && answer->errstat == SNMP_ERR_NOERROR;
           at = at->next_variable)
        variables_.emplace_back(Oid(at->name, at->name + at->name_length), ValueText(*at));
    }
  }

  // Takes over `question`, and leaves the answer in `variables_`.
  absl::Status Exchange(netsnmp_pdu* question, std::unique_lock<std::mutex>& lock) {
    constexpr int kPollMilliseconds = 100;
    outcome_.reset();
    variables_.clear();
    if (snmp_sess_async_send(handle_, question, OnAnswer, this) == 0) {
      snmp_free_pdu(question);
      return Silent();
    }
    pollfd socket{.fd = snmp_sess_transport(handle_)->sock, .events = POLLIN};
    while (!outcome_) {
      if (absl::Now() > deadline_ || request_.stop.stop_requested()) return Silent();
      lock.unlock();
      const bool readable = poll(&socket, 1, kPollMilliseconds) > 0;
      lock.lock();
      if (!readable) {
        snmp_sess_timeout(handle_);
        continue;
      }
      netsnmp_large_fd_set sockets;
      netsnmp_large_fd_set_init(&sockets, socket.fd + 1);
      NETSNMP_LARGE_FD_ZERO(&sockets);
      NETSNMP_LARGE_FD_SET(socket.fd, &sockets);
      snmp_sess_read2(handle_, &sockets);
      netsnmp_large_fd_set_cleanup(&sockets);
    }
    return *outcome_;
  }

  const SwitchRequest& request_;
  absl::Time deadline_;
  void* handle_ = nullptr;
  bool has_answered_ = false;
  std::optional<absl::Status> outcome_;  // Of the latest exchange.
  std::vector<std::pair<Oid, std::optional<std::string>>> variables_;
};

}  // namespace

absl::Status ReadBySnmp(const SwitchRequest& request, FactsBuilder& facts) {
  SnmpSession session(request);
  RETURN_IF_ERROR(session.Open());
  // A community is no account, and a wrong one gets no answer.
  if (request.login.community.empty()) {
    RETURN_IF_ERROR(session.FindEngine());
    RETURN_IF_ERROR(request.guard.Begin(request.access.credentials(), request.name, request.stop));
    session.RestartDeadline();
    const absl::Status logged_in = session.Walk("1.3.6.1.2.1.1.1").status();
    request.guard.End(request.access.credentials(), request.name, logged_in);
    RETURN_IF_ERROR(logged_in);
  }
  return ReadSnmpTables([&](const std::string& oid) { return session.Walk(oid); }, request.order,
                        facts);
}

}  // namespace railcheck
