#include "controller/switches/facts_builder.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace railcheck {

namespace {

constexpr int kMostValues = 200'000;  // A switch with 512 ports has about 40,000.
constexpr size_t kMostPorts = 8192;
constexpr size_t kLongestText = 128;
constexpr size_t kMostItems = 32;  // Queues of a port, or lanes of a module.
constexpr double kNoLightDbm = -40;

using FactValues = std::map<std::pair<SwitchFact, std::string>, std::string>;

std::string Bounded(absl::string_view text) {
  return Printable(absl::StripAsciiWhitespace(text.substr(0, kLongestText)));
}

// Identities may come with their module, as "openconfig-if-ethernet:SPEED_400GB".
absl::string_view Identity(absl::string_view text) { return text.substr(text.rfind(':') + 1); }

std::string TextOf(const FactValues& values, SwitchFact fact, const std::string& item = "") {
  const auto found = values.find({fact, item});
  return found == values.end() ? "" : found->second;
}

std::optional<double> NumberIn(absl::string_view text) {
  double number = 0;
  return absl::SimpleAtod(text, &number) && !std::isnan(number)
             ? std::optional(std::clamp(number, -1e9, 1e9))
             : std::nullopt;
}

// By item.
std::map<std::string, std::string> ItemsOf(const FactValues& values, SwitchFact fact) {
  std::map<std::string, std::string> items;
  for (auto at = values.lower_bound({fact, ""});
       at != values.end() && at->first.first == fact && items.size() < kMostItems; ++at)
    items[at->first.second] = at->second;
  return items;
}

void AddCounters(const FactValues& values, v1::SwitchPort& port) {
  std::map<std::string, v1::SwitchPort::Queue> queues;
  for (const auto& [key, text] : values) {
    const auto& [fact, item] = key;
    uint64_t count = 0;
    if (fact > SwitchFact::kQueueWatchdog || !absl::SimpleAtoi(text, &count)) continue;
    if (fact <= SwitchFact::kPauseReceived) {
      using Counters = v1::SwitchPort::Counters;
      const auto* field = Counters::descriptor()->FindFieldByNumber(static_cast<int>(fact));
      Counters::GetReflection()->SetUInt64(
          port.mutable_counters(), field,
          count + Counters::GetReflection()->GetUInt64(port.counters(), field));
    } else if (queues.size() < kMostItems || queues.contains(item)) {
      v1::SwitchPort::Queue& queue = queues[item];
      queue.set_name(item);
      if (fact == SwitchFact::kQueueMarked) {
        queue.set_ecn_marked(count);
      } else if (fact == SwitchFact::kQueueWatchdog) {
        queue.set_watchdog_events(count);
      } else {
        queue.set_dropped(queue.dropped() + count);
      }
    }
  }
  for (auto& [name, queue] : queues) {
    if (queue.ecn_marked() + queue.dropped() + queue.watchdog_events() > 0 || port.queues().empty())
      *port.add_queues() = queue;
    // The first tells which counters the switch has.
    v1::SwitchPort::Queue& first = *port.mutable_queues(0);
    if (queue.has_ecn_marked()) first.set_ecn_marked(first.ecn_marked());
    if (queue.has_dropped()) first.set_dropped(first.dropped());
    if (queue.has_watchdog_events()) first.set_watchdog_events(first.watchdog_events());
  }
}

// A speed or an MTU of 0 stands for one that the switch does not give.
void AddState(const FactValues& values, v1::SwitchPort& port) {
  if (const std::string state = TextOf(values, SwitchFact::kState);
      !state.empty() && !absl::EqualsIgnoreCase(Identity(state), "unknown"))
    port.set_up(absl::EqualsIgnoreCase(Identity(state), "up"));
  const std::string speed = TextOf(values, SwitchFact::kSpeedName);
  absl::string_view figure = absl::StripPrefix(Identity(speed), "SPEED_");
  const double unit = absl::ConsumeSuffix(&figure, "GB")   ? 1
                      : absl::ConsumeSuffix(&figure, "MB") ? 1e-3
                                                           : 0;
  const double gbps = std::max(unit * NumberIn(figure).value_or(0),
                               NumberIn(TextOf(values, SwitchFact::kMegabits)).value_or(0) / 1e3);
  if (gbps > 0) port.set_speed_gbps(gbps);
  if (const double mtu = NumberIn(TextOf(values, SwitchFact::kMtu)).value_or(0); mtu > 0)
    port.set_mtu(static_cast<uint32_t>(mtu));
}

void AddNeighbour(const FactValues& values, v1::SwitchPort& port) {
  const std::map<std::string, std::string> heard = ItemsOf(values, SwitchFact::kNeighbourPort);
  if (heard.size() != 1) return;
  const auto& [item, id] = *heard.begin();
  const std::string type = TextOf(values, SwitchFact::kNeighbourPortType, item);
  v1::Neighbour& neighbour = *port.mutable_neighbour();
  neighbour.set_system_name(TextOf(values, SwitchFact::kNeighbourName, item));
  // By number, or by OpenConfig's name.
  neighbour.set_port_id_is_name(type != "3" && type != "4" && !absl::EndsWith(type, "_ADDRESS"));
  if (neighbour.port_id_is_name()) neighbour.set_port_id(id);
  neighbour.set_port_description(TextOf(values, SwitchFact::kNeighbourDescription, item));
}

std::optional<v1::Module::Thresholds> LimitsOf(const FactValues& values, SwitchFact low,
                                               SwitchFact high) {
  const std::optional<double> lowest = NumberIn(TextOf(values, low, kAlarmLevel));
  const std::optional<double> highest = NumberIn(TextOf(values, high, kAlarmLevel));
  if (!lowest || !highest || *lowest >= *highest) return std::nullopt;
  v1::Module::Thresholds limits;
  limits.set_low_alarm(*lowest);
  limits.set_high_alarm(*highest);
  limits.set_low_warning(NumberIn(TextOf(values, low, kWarningLevel)).value_or(*lowest));
  limits.set_high_warning(NumberIn(TextOf(values, high, kWarningLevel)).value_or(*highest));
  return limits;
}

v1::Module ModuleFrom(const FactValues& values) {
  v1::Module module;
  module.set_serial(TextOf(values, SwitchFact::kSerial));
  module.set_vendor(TextOf(values, SwitchFact::kVendor));
  module.set_part(TextOf(values, SwitchFact::kPart));
  for (const auto& [item, text] : ItemsOf(values, SwitchFact::kTemperature)) {
    if (const std::optional<double> celsius = NumberIn(text))
      module.set_temperature_c(
          module.has_temperature_c() ? std::max(*celsius, module.temperature_c()) : *celsius);
  }
  std::map<uint32_t, v1::Module::Lane> lanes;
  for (const SwitchFact fact : {SwitchFact::kRxDbm, SwitchFact::kTxDbm}) {
    for (const auto& [item, text] : ItemsOf(values, fact)) {
      const std::optional<double> dbm = NumberIn(text);
      uint32_t number = 0;
      if (!dbm || !absl::SimpleAtoi(item, &number)) continue;
      const double level = std::max(*dbm, kNoLightDbm);
      fact == SwitchFact::kRxDbm ? lanes[number].set_rx_dbm(level)
                                 : lanes[number].set_tx_dbm(level);
    }
  }
  for (auto& [number, lane] : lanes) {
    lane.set_lane(number + (lanes.contains(0) ? 1 : 0));
    *module.add_lanes() = std::move(lane);
  }
  if (auto limits = LimitsOf(values, SwitchFact::kRxLow, SwitchFact::kRxHigh))
    *module.mutable_rx_limits() = *limits;
  if (auto limits = LimitsOf(values, SwitchFact::kTxLow, SwitchFact::kTxHigh))
    *module.mutable_tx_limits() = *limits;
  if (auto limits = LimitsOf(values, SwitchFact::kTemperatureLow, SwitchFact::kTemperatureHigh))
    *module.mutable_temperature_limits() = *limits;
  return module;
}

}  // namespace

void FactsBuilder::Set(SwitchFact fact, absl::string_view subject, absl::string_view item,
                       absl::string_view value) {
  if (fact == SwitchFact::kNone || value == "N/A" || count_ > kMostValues) return;
  if (fact < SwitchFact::kSystemName && subject.empty()) return;
  Values& values = fact >= SwitchFact::kSystemName ? own_
                   : fact >= SwitchFact::kSerial   ? modules_[Bounded(subject)]
                                                   : ports_[Bounded(subject)];
  const bool is_limit = fact >= SwitchFact::kRxLow && fact <= SwitchFact::kTemperatureHigh;
  const std::string key = Bounded(is_limit ? Identity(item) : item);
  if (values.insert_or_assign({fact, key}, Bounded(value)).second) ++count_;
  if (fact == SwitchFact::kAlias) names_[Bounded(value)] = Bounded(subject);
}

std::string FactsBuilder::NameOfAlias(absl::string_view alias) const {
  const auto found = names_.find(alias);
  return found == names_.end() ? std::string(alias) : found->second;
}

const FactsBuilder::Values* FactsBuilder::ModuleOf(const std::string& name,
                                                   const Values& port) const {
  for (const std::string& module : {TextOf(port, SwitchFact::kModuleName), name,
                                    TextOf(port, SwitchFact::kAlias), name + " transceiver"}) {
    if (const auto found = modules_.find(module); found != modules_.end()) return &found->second;
  }
  return nullptr;
}

absl::StatusOr<v1::SwitchFacts> FactsBuilder::Build() const {
  if (count_ > kMostValues || ports_.size() > kMostPorts)
    return absl::OutOfRangeError("it sent more than any switch has to tell; check its `address`");
  if (ports_.empty())
    return absl::NotFoundError(
        "it lists no port; check its `platform`, and that the account may read its interfaces");
  v1::SwitchFacts facts;
  facts.set_system_name(TextOf(own_, SwitchFact::kSystemName));
  facts.set_system(TextOf(own_, SwitchFact::kSystem));
  facts.set_version(TextOf(own_, SwitchFact::kVersion));
  for (const auto& [name, values] : ports_) {
    v1::SwitchPort& port = *facts.add_ports();
    port.set_name(name);
    if (const std::string alias = TextOf(values, SwitchFact::kAlias); !alias.empty())
      port.set_alias(alias);
    if (const std::string index = TextOf(values, SwitchFact::kIndex); !index.empty())
      port.set_index(index);
    AddState(values, port);
    AddCounters(values, port);
    AddNeighbour(values, port);
    if (const Values* module = ModuleOf(name, values)) *port.mutable_module() = ModuleFrom(*module);
  }
  return facts;
}

}  // namespace railcheck
