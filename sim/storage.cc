// Every path is on shared servers, unless it begins with /local.

#include <algorithm>
#include <array>

#include "sim/host_tests.h"
#include "sim/turn.h"

namespace railcheck::sim {
namespace {

using StorageRates = std::array<double, 3>;  // Reads and writes in bits, and random reads.

constexpr StorageRates kOfOneClient = {8 * 5.5e9, 8 * 3e9, 250e3};
constexpr StorageRates kOfTheServers = {8 * 240e9, 8 * 120e9, 12e6};
constexpr StorageRates kOfLocalDrives = {8 * 6.5e9, 8 * 3.5e9, 900e3};
constexpr StorageRates kOfTheRootDrive = {8 * 3e9, 8 * 1e9, 400e3};

}  // namespace

std::vector<HostTestAnswer> RunStorage(const Network& network, const HostTestOrders& orders,
                                       Chance& chance) {
  using Storage = v1::HostTestResult::Storage;
  std::vector<HostTestAnswer> answers;
  for (const auto& [host, test] : orders) {
    const auto fault = [&network, part = Part::Host(host)](Fault::Kind kind) {
      return network.HostTestFault(part, kind);
    };
    HostTestAnswer& answer = answers.emplace_back(HostTestAnswer{
        .host = host, .after = absl::Microseconds(3 * test.storage().duration_us())});
    answer.result.set_id(test.id());
    if (fault(Fault::Kind::kStorageHang)) {
      TimeOut(test, "opening the folder", answer);
      continue;
    }
    if (fault(Fault::Kind::kStorageCorrupt)) {
      answer.result.set_ending(v1::HostTestResult::ENDING_CORRUPT);
      answer.result.set_activity("reading");
      answer.result.set_detail("the 4 KiB at offset 8192 are not what was written");
      continue;
    }
    answer.result.set_ending(v1::HostTestResult::ENDING_DONE);
    Storage& storage = *answer.result.mutable_storage();
    storage.set_free_bytes(uint64_t{100} << 40);
    storage.set_place(fault(Fault::Kind::kNotMounted)               ? Storage::PLACE_ROOT
                      : test.storage().path().starts_with("/local") ? Storage::PLACE_LOCAL
                                                                    : Storage::PLACE_REMOTE);
    StorageRates rates = std::array{kOfTheRootDrive, kOfLocalDrives, kOfOneClient}[storage.place()];
    for (size_t i = 0; i < rates.size(); ++i) {
      rates[i] *= fault(Fault::Kind::kSlowStorage).value_or(1);
      if (storage.place() == Storage::PLACE_REMOTE)
        rates[i] = std::min(rates[i], kOfTheServers[i] / orders.size());
      rates[i] = Noisy(rates[i] * chance.Between(0.96, 1.04), 0.4, 0.9, chance);
    }
    storage.set_read_bps(rates[0]);
    storage.set_write_bps(rates[1]);
    storage.set_read_iops(rates[2]);
  }
  return answers;
}

}  // namespace railcheck::sim
