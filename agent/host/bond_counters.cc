#include "agent/host/bond_counters.h"

#include "agent/host/counters.h"
#include "agent/host/driver_statistics.h"

namespace railcheck::agent {

BondCounters::BondCounters(const Sysfs& sysfs, const v1::PortFacts& port)
    : sysfs_(sysfs), in_software_(!port.has_pci_address()) {
  for (const v1::PortFacts::Member& member : port.members()) members_.push_back(member.netdev());
}

std::optional<BondCounters::Bytes> BondCounters::ReadMember(const std::string& netdev) const {
  const NicDriver& driver = in_software_ ? SoftwareNicDriver() : NicDriverOfNetdev(sysfs_, netdev);
  // One turn's bytes would be counted in the next.
  if (driver.refresh.count() > 0) return std::nullopt;
  const DriverStatistics statistics =
      in_software_ ? sysfs_.KernelBytes(netdev)
                   : ReadDriverStatistics(netdev).value_or(DriverStatistics());
  std::optional<uint64_t> sent;
  std::optional<uint64_t> received;
  for (const v1::Counter& counter : NameStatistics(driver, statistics)) {
    if (counter.name() == "sent_bytes") sent = counter.value();
    if (counter.name() == "received_bytes") received = counter.value();
  }
  if (!sent || !received) return std::nullopt;
  return Bytes{*sent, *received};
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
