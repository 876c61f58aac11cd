#ifndef RAILCHECK_CLI_LAUNCH_RENDEZVOUS_H_
#define RAILCHECK_CLI_LAUNCH_RENDEZVOUS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace railcheck {

// Where a temporary controller listens, and how its agents find it. No address is in brackets.
struct Rendezvous {
  std::string listen = "127.0.0.1";
  std::string local = "127.0.0.1";       // What this program dials.
  std::string advertised = "127.0.0.1";  // What a host dials, unless the next applies.
  // A host that sees the launch come from one of these dials that one.
  std::vector<std::string> own_addresses;
  int port = 0;  // 0 for a free one.
};

// `advertise` is the flag's value: empty, HOST or HOST:PORT.
absl::StatusOr<Rendezvous> ChooseRendezvous(const std::string& advertise);

std::string JoinHostAndPort(const std::string& host, int port);

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_RENDEZVOUS_H_
