#include "agent/host/bond_counters.h"

#include <utility>

#include "agent/host/driver_statistics.h"

namespace railcheck::agent {

namespace {

// What mlx5, ice, ionic and bnxt_en call the bytes on the wire.
constexpr std::pair<const char*, const char*> kPhysicalCounters[] = {
    {"tx_bytes_phy", "rx_bytes_phy"},
    {"tx_bytes.nic", "rx_bytes.nic"},
    {"octets_tx_ok", "octets_rx_ok"},
    {"tx_bytes", "rx_bytes"}};

}  // namespace

BondCounters::BondCounters(const Sysfs& sysfs, const v1::PortFacts& port)
    : sysfs_(sysfs), in_software_(!port.has_pci_address()) {
  for (const v1::PortFacts::Member& member : port.members()) members_.push_back(member.netdev());
}

std::optional<BondCounters::Bytes> BondCounters::ReadMember(const std::string& netdev) const {
  if (in_software_) {
    const std::optional<int64_t> sent = sysfs_.Statistic(netdev, "tx_bytes");
    const std::optional<int64_t> received = sysfs_.Statistic(netdev, "rx_bytes");
    if (!sent || !received) return std::nullopt;
    return Bytes{static_cast<uint64_t>(*sent), static_cast<uint64_t>(*received)};
  }
  const auto statistics = ReadDriverStatistics(netdev);
  for (const auto& [sent, received] : kPhysicalCounters) {
    if (statistics.contains(sent) && statistics.contains(received))
      return Bytes{statistics.at(sent), statistics.at(received)};
  }
  return std::nullopt;
}

BondCounters::Reading BondCounters::Read() const {
  Reading reading;
  for (const std::string& netdev : members_) {
    const std::optional<Bytes> bytes = ReadMember(netdev);
    if (!bytes) return {};
    reading.push_back(*bytes);
  }
  return reading;
}

void BondCounters::AddRise(const Reading& before, const Reading& after, v1::CounterDeltas& deltas) {
  for (size_t i = 0; before.size() == after.size() && i < after.size(); ++i) {
    if (after[i].sent < before[i].sent || after[i].received < before[i].received)
      return deltas.clear_members();
    v1::CounterDeltas::Member& member = *deltas.add_members();
    member.set_sent_bytes(after[i].sent - before[i].sent);
    member.set_received_bytes(after[i].received - before[i].received);
  }
}

}  // namespace railcheck::agent
