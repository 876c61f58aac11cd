#include "controller/switches/snmp_client.h"

#include <poll.h>

#include <array>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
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
constexpr std::chrono::milliseconds kPollInterval(100);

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

// The library's transport and address for a host, as "udp:10.0.0.1".
absl::StatusOr<std::string> PeerOf(const std::string& host, NameLookup look_up) {
  const addrinfo wanted{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = look_up(host.c_str(), nullptr, &wanted, &found); error != 0)
    return absl::UnavailableError(absl::StrCat("the name ", host, " cannot be resolved (",
                                               gai_strerror(error), "); give its `address`"));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  std::array<char, NI_MAXHOST> ip{};
  getnameinfo(found->ai_addr, found->ai_addrlen, ip.data(), ip.size(), nullptr, 0, NI_NUMERICHOST);
  return found->ai_family == AF_INET6 ? absl::StrCat("udp6:[", ip.data(), "]")
                                      : absl::StrCat("udp:", ip.data());
}

using PeerLookup = std::shared_future<absl::StatusOr<std::string>>;

// A lookup cannot be interrupted, so it has a thread that nothing waits for. One that is still
// under way is shared, so that a hung resolver costs a thread for each name and not for each
// reading.
PeerLookup StartLookup(const std::string& host, NameLookup look_up) {
  static std::mutex mutex;
  static std::map<std::string, PeerLookup> latest;
  const std::scoped_lock lock(mutex);
  PeerLookup& lookup = latest[host];
  if (!lookup.valid() || lookup.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    std::packaged_task<absl::StatusOr<std::string>()> task([=] { return PeerOf(host, look_up); });
    lookup = task.get_future();
    std::thread(std::move(task)).detach();
  }
  return lookup;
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

  // The library would resolve a name with its lock held, and with no deadline.
  absl::Status Open(NameLookup look_up) {
    const PeerLookup lookup = StartLookup(request_.host, look_up);
    while (lookup.wait_for(kPollInterval) != std::future_status::ready) {
      if (IsOver())
        return absl::UnavailableError(
            absl::StrCat("the name ", request_.host,
                         " cannot be resolved (the resolver does not answer); give its `address`"));
    }
    RETURN_IF_ERROR(lookup.get().status());
    peer_ = absl::StrCat(*lookup.get(), ":", request_.port);
    return OpenSocket();
  }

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

  // Asks for one cheap value, so that a switch with slow tables does not seem to ignore the login.
  absl::Status LogIn() {
    constexpr oid kDescription[] = {1, 3, 6, 1, 2, 1, 1, 1, 0};
    // The wait for other switches' logins is not this one's time.
    deadline_ = absl::Now() + request_.patience;
    std::unique_lock lock = LockLibrary();
    netsnmp_pdu* question = snmp_pdu_create(SNMP_MSG_GET);
    snmp_add_null_var(question, kDescription, std::size(kDescription));
    absl::Status asked = Exchange(question, lock);
    lock.unlock();
    // Most agents drop what they cannot decrypt.
    if (!absl::IsUnavailable(asked) || !IsAlive()) return asked;
    return absl::AbortedError(absl::StrCat(
        "it answers, but ignored the login, which is what a wrong privacy password gets; check ",
        request_.access.credentials(),
        " and the account, and save that file anew to have it tried again"));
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
  bool IsOver() const { return absl::Now() > deadline_ || request_.stop.stop_requested(); }

  absl::Status OpenSocket() {
    Credentials login = request_.login;
    const std::unique_lock lock = LockLibrary();
    netsnmp_session settings;
    snmp_sess_init(&settings);
    settings.peername = peer_.data();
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

  // Whether the switch still gives its engine id. That takes a new session, and no login.
  bool IsAlive() const {
    SnmpSession other(request_);
    other.deadline_ = deadline_;
    other.peer_ = peer_;
    return other.OpenSocket().ok() && other.FindEngine().ok();
  }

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
    outcome_.reset();
    variables_.clear();
    if (snmp_sess_async_send(handle_, question, OnAnswer, this) == 0) {
      snmp_free_pdu(question);
      return Silent();
    }
    pollfd socket{.fd = snmp_sess_transport(handle_)->sock, .events = POLLIN};
    while (!outcome_) {
      if (IsOver()) return Silent();
      lock.unlock();
      const bool readable = poll(&socket, 1, kPollInterval.count()) > 0;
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
  std::string peer_;
  void* handle_ = nullptr;
  bool has_answered_ = false;
  std::optional<absl::Status> outcome_;  // Of the latest exchange.
  std::vector<std::pair<Oid, std::optional<std::string>>> variables_;
};

}  // namespace

absl::Status ReadBySnmp(const SwitchRequest& request, FactsBuilder& facts, NameLookup look_up) {
  SnmpSession session(request);
  RETURN_IF_ERROR(session.Open(look_up));
  // A community is no account, and a wrong one gets no answer.
  if (request.login.community.empty()) {
    RETURN_IF_ERROR(session.FindEngine());
    RETURN_IF_ERROR(request.guard.Try(request.access.credentials(), request.name, request.stop,
                                      [&] { return session.LogIn(); }));
  }
  return ReadSnmpTables([&](const std::string& oid) { return session.Walk(oid); }, request.order,
                        facts);
}

}  // namespace railcheck
