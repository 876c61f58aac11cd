#ifndef RAILCHECK_TESTS_AGENT_FAKE_VERBS_H_
#define RAILCHECK_TESTS_AGENT_FAKE_VERBS_H_

#include <cerrno>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "agent/verbs/verbs.h"

namespace railcheck::agent {

struct FakeGid {
  uint32_t index = 0;
  std::string address;  // As text: "10.0.0.1" or "fe80::1".
  bool roce_v2 = true;
  uint32_t ifindex = 2;
};

// The 16 bytes of an address given as text.
std::string GidBytes(const std::string& text);

// A one-port NIC, by default with the limits of a ConnectX-7.
struct FakeNic {
  std::vector<FakeGid> gids;
  ibv_port_state state = IBV_PORT_ACTIVE;
  uint8_t link_layer = IBV_LINK_LAYER_ETHERNET;
  ibv_transport_type transport = IBV_TRANSPORT_IB;
  uint16_t lid = 0;
  ibv_mtu mtu = IBV_MTU_4096;
  uint8_t active_speed = 128;
  uint8_t active_width = 2;
  int max_reads = 16;
  uint32_t max_inline = 828;  // Asking for more fails.
  bool grants_inline = true;  // Otherwise any request succeeds, and is granted nothing.

  bool has_uc = true;
  uint32_t ece_options = 0;
  std::optional<std::string> dma_function;  // With Data Direct.

  // Faults.
  bool listed = true;
  bool has_device_file = true;
  int data_direct_error = 0;
  int open_error = 0;
  int rtr_error = 0;
  int register_error = 0;
  int dma_buf_error = EBADF;
  bool hold_rtr = false;                 // RTR blocks until this is cleared.
  uint32_t longest_packet = UINT32_MAX;  // Payload. Longer ones vanish, and their queue pair hangs.
  uint64_t delivers = UINT64_MAX;        // Requests, after which the rest vanish.
  uint64_t hangs_at = 0;                 // This request vanishes, with its queue pair.
  bool loses_sends = false;              // Those of UC and UD.
  uint32_t longest_send = UINT32_MAX;    // Longer ones of UC and UD are lost.
  ibv_wc_status fails_with = IBV_WC_SUCCESS;
  std::optional<uint32_t> corrupts_offset;  // Of every payload that lands here.

  // What it has seen.
  int rtr_calls = 0;
  int registrations = 0;
  int dma_buf_registrations = 0;
  int data_direct_registrations = 0;  // Of those.
  unsigned last_access = 0;
  size_t largest_region = 0;
  uint64_t doorbells = 0;
  uint64_t requests = 0;
  uint64_t signalled = 0;
  uint64_t inlined = 0;
  uint64_t sends_received = 0;
  uint32_t last_send_bytes = 0;
  std::vector<ibv_qp_attr> connected;  // Each queue pair's attributes, as it reached RTS.
  std::vector<uint32_t> ece_in_use;    // Of each that was given some options.
};

struct FakeQp;
struct FakeRegion;

// Joins fake hosts. Requests move their bytes and complete as they are posted.
struct FakeFabric {
  std::mutex mutex;  // Guards everything in the fabric and its hosts.
  std::condition_variable changed;
  std::map<uint32_t, FakeQp*> queue_pairs;
  std::map<uint32_t, FakeRegion*> regions;
  uint32_t next_number = 100;
  std::vector<std::string> violations;  // Uses that a real NIC would not have survived.
};

// One host's libibverbs.
class FakeVerbs : public Verbs {
 public:
  struct Objects {
    int contexts = 0;
    int domains = 0;
    int channels = 0;
    int regions = 0;
    int cqs = 0;
    int qps = 0;
    int addresses = 0;
    int unacknowledged_events = 0;
    bool operator==(const Objects&) const = default;
  };

  static std::unique_ptr<FakeVerbs> Create(FakeFabric& fabric);

  // Raises an asynchronous event on every queue pair, or for DEVICE_FATAL on every device.
  virtual void Raise(ibv_event_type type) = 0;

  // Hold the fabric's mutex to use these while an agent is at work.
  std::map<std::string, FakeNic> nics;
  std::optional<uint64_t> memlock_limit;
  Objects live;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_TESTS_AGENT_FAKE_VERBS_H_
