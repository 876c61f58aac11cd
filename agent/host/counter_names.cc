#include "agent/host/counter_names.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/types/span.h"

namespace railcheck::agent {
namespace {

using CounterRows = absl::Span<const CounterRow>;

// InfiniBand's own, which many RoCE drivers fill in too.
constexpr CounterRow kStandardCounters[] = {
    {"crc_errors", {"port_rcv_errors"}, 16},   {"symbol_errors", {"symbol_error"}, 16},
    {"link_downs", {"link_downed"}, 8},        {"discards", {"port_xmit_discards"}, 16},
    {"sent_bytes", {"port_xmit_data"}, 64, 4}, {"received_bytes", {"port_rcv_data"}, 64, 4},
};

constexpr CounterRow kKernelFecCounters[] = {{"uncorrected_blocks", {"fec_uncorrectable_blocks"}},
                                             {"corrected_bits", {"fec_corrected_bits"}}};

// Adds the sources of the names that `found` does not have yet.
void AddSources(CounterRows rows, absl::string_view folder, CounterExists exists,
                std::vector<CounterSource>& found) {
  std::vector<CounterSource> more;
  for (const CounterRow& row : rows) {
    const size_t before = more.size();
    for (const char* alias : row.aliases) {
      if (alias == nullptr || more.size() > before) break;
      for (int priority = 0; priority < (absl::StrContains(alias, '#') ? 8 : 1); ++priority) {
        const auto expand = [&](const char* pattern) {
          return absl::StrReplaceAll(pattern, {{"#", absl::StrCat(priority)}});
        };
        const std::string name = expand(row.name);
        const std::string source = absl::StrCat(folder, expand(alias));
        if (std::ranges::count(found, name, &CounterSource::name) == 0 && exists(source))
          more.push_back({name, source, row.bits, row.unit, row.counts_all_resends});
      }
    }
  }
  found.insert(found.end(), more.begin(), more.end());
}

absl::Span<const NicDriver> DriversToTry(const NicDriver& driver) {
  return driver.is_known() ? absl::MakeConstSpan(&driver, 1) : KnownNicDrivers();
}

}  // namespace

std::vector<CounterSource> FindPortCounters(const NicDriver& driver, CounterExists exists) {
  std::vector<CounterSource> found;
  for (const NicDriver& tried : DriversToTry(driver))
    AddSources(tried.device_counters, "hw_counters/", exists, found);
  AddSources(kStandardCounters, "counters/", exists, found);
  return found;
}

std::vector<CounterSource> FindDriverCounters(const NicDriver& driver, CounterExists exists) {
  std::vector<CounterSource> found;
  for (const NicDriver& tried : DriversToTry(driver))
    AddSources(tried.wire_counters, "", exists, found);
  AddSources(kKernelFecCounters, "", exists, found);
  return found;
}

}  // namespace railcheck::agent
