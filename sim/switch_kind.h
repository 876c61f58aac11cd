#ifndef RAILCHECK_SIM_SWITCH_KIND_H_
#define RAILCHECK_SIM_SWITCH_KIND_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>

namespace railcheck::sim {

// How the simulated switches behave. The controller is not told.
struct SwitchKind {
  enum class Routing : uint8_t {
    kEcmp,
    kQueuePair,  // The destination queue pair joins the hash.
    kFlowlet,    // Flows are moved between links by load, in order. Traces are hashed.
    kSpray,      // Each packet takes any link, a trace too.
    kEce,        // As kSpray for queue pairs that use ECE, which only such a fabric's NICs offer;
                 // otherwise ECMP.
  };
  enum class Replies : uint8_t {
    kLink,
    kLoopback,
    kNone,
    kLinux,  // From the port by which the answer leaves, and to each asker once a second.
  };

  // Unset: spraying if the fabric file says adaptive, or else ECMP.
  std::optional<Routing> routing;
  // Unset: from the link, unless the file gives the switch an address.
  std::optional<Replies> replies;
  std::optional<double> refresh_seconds;  // Of their counters. Unset: as is usual for the platform.
  std::set<std::string> only_adaptive;    // If any: only these leaves spray flows or move them.
  std::set<int> tunnelled_planes;         // Beside those of a fabric with tenants.
};

// In the order of the enums.
inline constexpr const char* kRoutingNames[] = {"ecmp", "queue-pair", "flowlet", "spray", "ece"};
inline constexpr const char* kReplyNames[] = {"link", "loopback", "none", "linux"};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_SWITCH_KIND_H_
