#ifndef RAILCHECK_TESTS_SIM_RIG_H_
#define RAILCHECK_TESTS_SIM_RIG_H_

#include <string>
#include <vector>

#include "sim/agents.h"

namespace railcheck {

// Gives simulated agents their orders, in the controller's place. The run is surveyed at time 0,
// and its first turn starts at 1 s unless set-up takes longer.
class Rig {
 public:
  struct Flow {
    PortId src = kNone;
    PortId dst = kNone;
    v1::Probe probe = v1::PROBE_WRITE_BW;
    v1::Ring ring;  // The initiator's.
    uint64_t margin_us = 0;
  };
  struct End {
    v1::Problem set_up;
    uint32_t contact_us = 0;
    std::vector<v1::FlowResult> interims;
    v1::FlowResult result;
  };
  struct Ends {
    End src;
    End dst;

    double gbps() const { return src.result.payload_bps() / 1e9; }
  };
  struct Times {
    double seconds = 0.2;
    double interim = 0;
    double stop = 0;  // From the start, if not zero.
  };

  // `faults` is the text of a faults file, without its brackets.
  explicit Rig(const v1::FabricSpec& spec, const std::string& faults = "");

  // One round of one turn. Heartbeats are 10 ms apart, and the grace is 50 ms.
  std::vector<Ends> Run(const std::vector<Flow>& flows, const Times& times);
  std::vector<Ends> Run(const std::vector<Flow>& flows) { return Run(flows, {}); }
  v1::Surveyed Reread(HostId host);
  double Counter(PortId port, const std::string& name);  // Throws if there is none.
  void WaitUntil(double seconds);

  v1::ProbeSettings settings;

 private:
  using Orders = std::vector<v1::ControllerMessage>;  // By host.

  std::vector<sim::Agents::Answer> Exchange(Orders orders,
                                            absl::Time until = absl::InfiniteFuture());
  void SetUp(const std::vector<Flow>& flows, std::vector<Ends>& ends);

  const Fabric fabric_;
  const sim::Network network_;
  sim::Agents agents_;
  absl::Time now_ = absl::UnixEpoch();
  uint32_t round_ = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SIM_RIG_H_
