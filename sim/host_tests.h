#ifndef RAILCHECK_SIM_HOST_TESTS_H_
#define RAILCHECK_SIM_HOST_TESTS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "railcheck/v1/host_test.pb.h"
#include "sim/chance.h"
#include "sim/network.h"

namespace railcheck::sim {

// What a host test comes to on one host.
struct HostTestAnswer {
  HostId host = kNone;
  absl::Duration after;
  v1::HostTestResult result;
  std::map<PortId, double> bytes;  // That each port sends, and receives.
};

using HostTestOrders = std::map<HostId, v1::HostTest>;

// The hosts' GPUs, NCCL and storage. docs/reference/simulator.md gives the models.
class HostTests {
 public:
  // `network` outlives this.
  HostTests(const Network& network, uint64_t seed) : network_(network), chance_(seed) {}

  void Receive(HostId host, const v1::HostTest& test) { arrived_[host] = test; }
  void Stop(HostId host);

  // Runs all that has arrived, at once. A collective waits until it has all its ranks.
  std::vector<HostTestAnswer> Run();

 private:
  const Network& network_;
  Chance chance_;
  HostTestOrders arrived_;
  std::map<std::string, HostTestOrders> joining_;  // By their collective's id.
  uint64_t ids_ = 0;
};

// A result with the states of the GPUs, or else the reason why the host cannot begin.
HostTestAnswer OpenGpus(const Network& network, HostId host, const v1::HostTest& test);

// What the links offer between two GPUs of a host, one way; and what a copy reaches over them.
double PeerLinkBps(const v1::HostTest& test, const v1::HostTestResult& opened, int from, int to);
double PeerCopyBps(const Network& network, const HostTestAnswer& opened, const v1::HostTest& test,
                   int from, int to);

std::vector<HostTestAnswer> RunCollectives(const Network& network,
                                           const std::vector<HostTestOrders>& groups,
                                           Chance& chance);
std::vector<HostTestAnswer> RunStorage(const Network& network, const HostTestOrders& orders,
                                       Chance& chance);

// Ends the answer as an agent does when its child has made no progress.
void TimeOut(const v1::HostTest& test, const char* activity, HostTestAnswer& answer);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_HOST_TESTS_H_
