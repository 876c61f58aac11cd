#include "controller/switches/network_reader.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/switches/gnmi_client.h"
#include "controller/switches/platforms.h"
#include "controller/switches/snmp_client.h"

namespace railcheck {

namespace {

constexpr size_t kSwitchesAtOnce = 32;
constexpr absl::Duration kCountersPatience = absl::Seconds(15);
constexpr absl::Duration kInventoryPatience = absl::Seconds(30);

// HOST, HOST:PORT, [IPV6] or [IPV6]:PORT.
absl::Status SetAddress(SwitchRequest& request) {
  const std::string address =
      absl::StrReplaceAll(request.access.address(), {{"{switch}", request.name}});
  absl::string_view host = address;
  const size_t colon = host.rfind(':');
  const bool has_port = colon != absl::string_view::npos &&
                        (host.find(':') == colon || absl::EndsWith(host.substr(0, colon), "]"));
  const bool port_is_good = !has_port || (absl::SimpleAtoi(host.substr(colon + 1), &request.port) &&
                                          request.port > 0 && request.port <= 65535);
  request.host = std::string(
      absl::StripSuffix(absl::StripPrefix(has_port ? host.substr(0, colon) : host, "["), "]"));
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(".-_:", c);
  };
  if (port_is_good && !request.host.empty() && std::ranges::all_of(request.host, is_plain))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(address), " is no address; give its `address` as HOST or HOST:PORT"));
}

}  // namespace

absl::StatusOr<v1::SwitchFacts> NetworkReader::ReadOne(const std::string& name,
                                                       const SwitchOrder& order) {
  const v1::SwitchAccess& access = *AccessOf(spec_, name);
  const bool is_snmp = access.platform() == kSnmp;
  const GnmiPlatform& platform = GnmiPlatformOf(access.platform());
  ASSIGN_OR_RETURN(const Credentials login, LoadCredentialsFile(access.credentials(), is_snmp));
  SwitchRequest request{.name = name,
                        .access = access,
                        .order = order,
                        .login = login,
                        .guard = guard_,
                        .port = is_snmp ? kSnmpPort : platform.port,
                        .patience = order.inventory ? kInventoryPatience : kCountersPatience,
                        .stop = stop_.get_token()};
  RETURN_IF_ERROR(SetAddress(request));
  FactsBuilder builder;
  RETURN_IF_ERROR(is_snmp ? ReadBySnmp(request, builder) : ReadByGnmi(request, builder));
  return builder.Build();
}

v1::SwitchReading NetworkReader::ReadAll(const SwitchOrder& order) {
  v1::SwitchReading reading;
  for (size_t i = 0; i < order.switches.size(); ++i) reading.add_switches();
  std::atomic<int> next = 0;
  const auto work = [&] {
    for (int i = next++; i < reading.switches_size() && !stop_.stop_requested(); i = next++) {
      absl::StatusOr<v1::SwitchFacts> found = ReadOne(order.switches[i], order);
      v1::SwitchFacts& facts = *reading.mutable_switches(i);
      if (found.ok()) {
        facts = *std::move(found);
      } else {
        facts.set_problem(Printable(found.status().message()));
      }
      facts.set_name(order.switches[i]);
    }
  };
  guard_.Doubt();
  std::vector<std::jthread> workers(std::min(kSwitchesAtOnce, order.switches.size()));
  for (std::jthread& worker : workers) worker = std::jthread(work);
  workers.clear();
  return reading;
}

std::future<v1::SwitchReading> NetworkReader::Read(const SwitchOrder& order) {
  std::erase_if(readings_, [](const std::future<void>& reading) {
    return reading.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  // Not the thread's own future, which would block a caller that drops it.
  std::promise<v1::SwitchReading> promise;
  std::future<v1::SwitchReading> reading = promise.get_future();
  readings_.push_back(
      std::async(std::launch::async, [this, order, promise = std::move(promise)]() mutable {
        promise.set_value(ReadAll(order));
      }));
  return reading;
}

}  // namespace railcheck
