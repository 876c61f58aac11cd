#ifndef RAILCHECK_SIM_WATCHERS_H_
#define RAILCHECK_SIM_WATCHERS_H_

#include <map>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "railcheck/v1/agent.pb.h"
#include "sim/chance.h"
#include "sim/network.h"

namespace railcheck::sim {

// Every agent's share of the watch. Each packet takes its chance on the network as it is at that
// moment.
class Watchers {
 public:
  Watchers(const Network& network, uint64_t seed)
      : network_(network), chance_(seed), hosts_(network.fabric().hosts().size()) {}

  void Receive(HostId host, uint64_t epoch, const v1::WatchOrder& order, absl::Time now);
  void Disconnect(HostId host);

  struct Due {
    HostId host;
    uint64_t epoch;
    v1::WatchReport report;
    std::optional<v1::Survey> reading;  // What the caller must add the facts of.
  };
  absl::Time NextEvent() const {
    return reports_.empty() ? absl::InfiniteFuture() : reports_.begin()->first;
  }
  std::vector<Due> TakeReports(absl::Time now);

  // Every packet that has left, answers too.
  uint64_t packets() const { return packets_; }

 private:
  struct End {
    PortId port = kNone;
    PortId peer = kNone;
    uint32_t label = 0;
    bool initiator = false;
    absl::Time due = absl::InfiniteFuture();  // Its next packet.
    v1::WatchReport::Beat said;
  };
  struct Host {
    uint64_t epoch = 0;
    v1::WatchOrder order;
    std::map<uint32_t, End> ends;
    absl::Time reading_due = absl::InfinitePast();
  };

  End* FarEnd(const End& end);
  std::optional<double> Carry(End& from, End* to);
  void SendDue(Host& host, absl::Time now);

  const Network& network_;
  Chance chance_;
  std::vector<Host> hosts_;
  std::multimap<absl::Time, HostId> reports_;
  uint64_t packets_ = 0;
};

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_WATCHERS_H_
