#include "tests/support/gnmi_dialects.h"

#include <map>
#include <variant>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"

namespace railcheck {

namespace {

using google::protobuf::Struct;
using Scalar = std::variant<std::string, uint64_t, double>;

std::string JsonOf(const google::protobuf::Message& message) {
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(message, &json).ok())
    throw std::runtime_error("no JSON");
  return json;
}

std::string ScalarString(const Scalar& value) {
  return std::visit([](const auto& held) { return absl::StrCat(held); }, value);
}

// The leaves below one path, with a notification for each port or module.
class Tree {
 public:
  Tree(const gnmi::Path& wanted, gnmi::Encoding encoding)
      : depth_(wanted.elem_size()), encoding_(encoding) {
    for (const gnmi::PathElem& element : wanted.elem())
      absl::StrAppend(&wanted_, element.name(), "/");
  }

  void Add(absl::string_view stem, absl::string_view leaf, const std::vector<std::string>& keys,
           const Scalar& value) {
    if (!absl::StartsWith(stem, wanted_) && !absl::StartsWith(wanted_, stem)) return;
    const std::string text = absl::StrCat(stem, leaf);
    if (!absl::StartsWith(text, wanted_)) return;
    gnmi::Path prefix;
    gnmi::Path rest;
    size_t used = 0;
    for (const absl::string_view name : absl::StrSplit(text, '/')) {
      gnmi::PathElem& element = *(prefix.elem_size() < depth_ ? prefix : rest).add_elem();
      element.set_name(std::string(name));
      if (const char* key = KeyOf(text, name)) (*element.mutable_key())[key] = keys.at(used++);
    }
    Entry& entry = entries_[prefix.SerializeAsString()];
    *entry.notification.mutable_prefix() = std::move(prefix);
    if (encoding_ != gnmi::PROTO) return Insert(rest, value, entry.json);
    gnmi::Update& update = *entry.notification.add_update();
    *update.mutable_path() = std::move(rest);
    if (const auto* count = std::get_if<uint64_t>(&value))
      update.mutable_val()->set_uint_val(*count);
    if (const auto* figure = std::get_if<double>(&value))
      update.mutable_val()->set_double_val(*figure);
    if (const auto* words = std::get_if<std::string>(&value))
      update.mutable_val()->set_string_val(*words);
  }

  std::vector<gnmi::Notification> Take() {
    std::vector<gnmi::Notification> all;
    for (auto& [prefix, entry] : entries_) {
      if (encoding_ == gnmi::JSON)
        entry.notification.add_update()->mutable_val()->set_json_val(JsonOf(entry.json));
      if (encoding_ == gnmi::JSON_IETF)
        entry.notification.add_update()->mutable_val()->set_json_ietf_val(JsonOf(entry.json));
      all.push_back(std::move(entry.notification));
    }
    return all;
  }

 private:
  struct Entry {
    gnmi::Notification notification;
    Struct json;
  };

  static const char* KeyOf(absl::string_view path, absl::string_view list) {
    if (list == "interface") return absl::StartsWith(path, "qos") ? "interface-id" : "name";
    if (list == "queue" || list == "component") return "name";
    if (list == "channel" || list == "phy" || list == "priority" || list == "tx-queue")
      return list == "phy" && !absl::StrContains(path, "phys/") ? nullptr : "index";
    return list == "neighbor"          ? "id"
           : list == "switch-priority" ? "priority"
           : list == "threshold"       ? "severity"
                                       : nullptr;
  }

  // JSON_IETF names the module at the top, and has numbers as strings.
  void Insert(const gnmi::Path& path, const Scalar& value, Struct& root) const {
    Struct* at = &root;
    for (int i = 0; i < path.elem_size(); ++i) {
      const gnmi::PathElem& element = path.elem(i);
      auto& member = (*at->mutable_fields())
          [(i == 0 && encoding_ == gnmi::JSON_IETF ? "openconfig-module:" : "") + element.name()];
      if (i + 1 == path.elem_size()) {
        const auto* count = std::get_if<uint64_t>(&value);
        if (count != nullptr && encoding_ == gnmi::JSON)
          return member.set_number_value(static_cast<double>(*count));
        return member.set_string_value(ScalarString(value));
      }
      if (element.key().empty()) {
        at = member.mutable_struct_value();
        continue;
      }
      const auto& [key, name] = *element.key().begin();
      auto& entries = *member.mutable_list_value()->mutable_values();
      const auto found = std::find_if(
          entries.begin(), entries.end(), [&, &key = key, &name = name](const auto& entry) {
            return entry.struct_value().fields().at(key).string_value() == name;
          });
      at = (found == entries.end() ? *entries.Add() : *found).mutable_struct_value();
      (*at->mutable_fields())[key].set_string_value(name);
    }
  }

  const int depth_;
  const gnmi::Encoding encoding_;
  std::string wanted_;
  std::map<std::string, Entry> entries_;
};

void AddInterface(const std::string& platform, const v1::SwitchPort& port, Tree& tree) {
  constexpr char kInterface[] = "interfaces/interface/";
  constexpr char kQos[] = "qos/interfaces/interface/";
  const bool eos = platform == "eos";
  const v1::SwitchPort::Counters& counts = port.counters();
  const std::vector<std::string> name = {port.name()};
  const std::vector<std::string> third = {port.name(), "3"};
  tree.Add(kInterface, "state/oper-status", name, port.up() ? "UP" : "LOWER_LAYER_DOWN");
  tree.Add(kInterface, "state/mtu", name, uint64_t{eos ? 0 : port.mtu()});
  tree.Add(kInterface, "state/counters/in-unicast-pkts", name, counts.in_unicast());
  tree.Add(kInterface, "state/counters/out-unicast-pkts", name, counts.out_unicast());
  tree.Add(kInterface, "state/counters/in-pkts", name, counts.in_unicast() + counts.fcs_errors());
  tree.Add(kInterface, "state/counters/in-octets", name, counts.in_octets());
  tree.Add(kInterface, "state/counters/out-octets", name, counts.out_octets());
  tree.Add(kInterface, "state/counters/out-discards", name, counts.out_discards());
  tree.Add(kInterface, "state/counters/carrier-transitions", name, counts.link_changes());
  tree.Add(kInterface,
           eos ? "state/counters/in-fcs-errors" : "ethernet/state/counters/in-crc-errors", name,
           counts.fcs_errors());
  tree.Add(kInterface, "ethernet/state/port-speed", name,
           absl::StrCat(eos ? "openconfig-if-ethernet:" : "", "SPEED_", port.speed_gbps(), "GB"));
  if (!eos) tree.Add(kInterface, "state/transceiver", name, "cage-" + port.name());
  if (eos) {
    tree.Add(kInterface, "ethernet/phys/phy/ingress/fec/state/uncorrected-codewords",
             {port.name(), "0"}, counts.uncorrected_blocks());
    tree.Add(kInterface, "ethernet/pfc/priorities/priority/state/out-frames", {port.name(), "0"},
             uint64_t{0});
    tree.Add(kInterface, "ethernet/pfc/priorities/priority/state/in-frames", third,
             counts.pause_received());
    tree.Add(kInterface, "ethernet/pfc/priorities/priority/state/out-frames", third,
             counts.pause_sent());
  } else if (platform == "cumulus") {
    tree.Add(kInterface, "phy/fec/state/rs-fec-uncorrectable-blocks", name,
             counts.uncorrected_blocks());
    tree.Add(kQos, "switch-priority/state/counters/in-pause-pkts", third, counts.pause_received());
    tree.Add(kQos, "switch-priority/state/counters/out-pause-pkts", third, counts.pause_sent());
  }
  for (const v1::SwitchPort::Queue& queue : port.queues()) {
    const std::vector<std::string> keys = {port.name(), queue.name()};
    tree.Add(kQos, "output/queues/queue/state/ecn-marked-pkts", keys, queue.ecn_marked());
    tree.Add(kQos,
             platform == "cumulus" ? "output/queues/queue/state/no-buffer-uc-dropped-pkts"
                                   : "output/queues/queue/state/dropped-pkts",
             keys, queue.dropped());
    if (eos)
      tree.Add(kInterface, "ethernet/pfc/watchdog/tx-queues/tx-queue/state/stuck-count", keys,
               queue.watchdog_events());
  }
  if (!port.has_neighbour()) return;
  constexpr char kNeighbour[] = "lldp/interfaces/interface/neighbors/neighbor/state/";
  tree.Add(kNeighbour, "system-name", third, port.neighbour().system_name());
  tree.Add(kNeighbour, "port-id", third, port.neighbour().port_id());
  tree.Add(kNeighbour, "port-id-type", third, "INTERFACE_NAME");
}

void AddTransceiver(const std::string& platform, const v1::SwitchPort& port, Tree& tree) {
  constexpr char kTransceiver[] = "components/component/transceiver/";
  const v1::Module& module = port.module();
  const std::string name = platform == "eos" ? port.name() + " transceiver" : "cage-" + port.name();
  tree.Add(kTransceiver, platform == "cumulus" ? "state/serial-number" : "state/serial-no", {name},
           module.serial());
  tree.Add("components/component/state/", "temperature/instant", {name}, module.temperature_c());
  for (const v1::Module::Lane& lane : module.lanes()) {
    const std::vector<std::string> keys = {name, absl::StrCat(lane.lane() - 1)};
    tree.Add(kTransceiver, "physical-channels/channel/state/input-power/instant", keys,
             lane.rx_dbm());
    tree.Add(kTransceiver, "physical-channels/channel/state/output-power/instant", keys,
             lane.tx_dbm());
  }
  for (const bool alarm : {true, false}) {
    const std::vector<std::string> keys = {
        name, alarm ? "openconfig-alarm-types:CRITICAL" : "openconfig-alarm-types:WARNING"};
    const v1::Module::Thresholds& limits = module.rx_limits();
    tree.Add(kTransceiver, "thresholds/threshold/state/input-power-lower", keys,
             alarm ? limits.low_alarm() : limits.low_warning());
    tree.Add(kTransceiver, "thresholds/threshold/state/input-power-upper", keys,
             alarm ? limits.high_alarm() : limits.high_warning());
  }
}

// Counters go by a port's alias, and all else by its name.
void AddSonicRows(const std::string& table, const v1::SwitchPort& port, Struct& reply) {
  const std::string alias = "etp-" + port.name();
  const auto set = [&](const std::string& key, const std::string& field, const auto& value) {
    (*(*reply.mutable_fields())[key].mutable_struct_value()->mutable_fields())[field]
        .set_string_value(absl::StrCat(value));
  };
  const v1::SwitchPort::Counters& counts = port.counters();
  const v1::Module& module = port.module();
  if (table == "APPL_DB/PORT_TABLE") {
    set(port.name(), "alias", alias);
    set(port.name(), "oper_status", port.up() ? "up" : "down");
    set(port.name(), "speed", port.speed_gbps() * 1e3);
    set(port.name(), "mtu", port.mtu());
    set(port.name(), "flap_count", counts.link_changes());
  } else if (table == "COUNTERS_DB/COUNTERS/Ethernet*") {
    for (const auto& [field, count] :
         {std::pair("IF_IN_UCAST_PKTS", counts.in_unicast()),
          {"IF_OUT_UCAST_PKTS", counts.out_unicast()},
          {"IF_IN_OCTETS", counts.in_octets()},
          {"IF_OUT_OCTETS", counts.out_octets()},
          {"IF_OUT_DISCARDS", counts.out_discards()},
          {"IF_IN_FEC_NOT_CORRECTABLE_FRAMES", counts.uncorrected_blocks()},
          {"PFC_3_RX_PKTS", counts.pause_received()},
          {"PFC_3_TX_PKTS", counts.pause_sent()},
          {"PFC_4_TX_PKTS", 0}})
      set(alias, absl::StrCat("SAI_PORT_STAT_", field), count);
    set(alias, "SAI_PORT_STAT_DOT3_STATS_FCS_ERRORS", "N/A");
  } else if (table == "APPL_DB/LLDP_ENTRY_TABLE" && port.has_neighbour()) {
    set(port.name(), "lldp_rem_sys_name", port.neighbour().system_name());
    set(port.name(), "lldp_rem_port_id", port.neighbour().port_id());
    set(port.name(), "lldp_rem_port_id_subtype", 7);
  } else if (table == "STATE_DB/TRANSCEIVER_INFO") {
    set(port.name(), "serial", module.serial());
  } else if (table == "STATE_DB/TRANSCEIVER_DOM_SENSOR") {
    set(port.name(), "temperature", module.temperature_c());
    for (const v1::Module::Lane& lane : module.lanes())
      set(port.name(), absl::StrCat("rx", lane.lane(), "power"), lane.rx_dbm());
    set(port.name(), "tx1power", "N/A");
  } else if (table == "STATE_DB/TRANSCEIVER_DOM_THRESHOLD") {
    set(port.name(), "rxpowerlowalarm", module.rx_limits().low_alarm());
    set(port.name(), "rxpowerhighalarm", module.rx_limits().high_alarm());
  }
  for (const v1::SwitchPort::Queue& queue : port.queues()) {
    const std::string key = absl::StrCat(alias, ":", queue.name());
    if (table == "COUNTERS_DB/COUNTERS/Ethernet*/Pfcwd")
      set(key, "PFC_WD_QUEUE_STATS_DEADLOCK_DETECTED", queue.watchdog_events());
    if (table != "COUNTERS_DB/COUNTERS/Ethernet*/Queues") continue;
    set(key, "SAI_QUEUE_STAT_DROPPED_PACKETS", queue.dropped());
    set(key + ":periodic", "SAI_QUEUE_STAT_DROPPED_PACKETS", 999);
  }
}

std::vector<gnmi::Notification> AnswerAsSonic(const v1::SwitchFacts& facts, std::string table,
                                              const gnmi::Path& path) {
  for (const gnmi::PathElem& element : path.elem()) absl::StrAppend(&table, "/", element.name());
  Struct reply;
  if (table == "OTHERS/osversion/build")
    (*reply.mutable_fields())["build_version"].set_string_value(facts.version());
  for (const v1::SwitchPort& port : facts.ports()) AddSonicRows(table, port, reply);
  if (reply.fields().empty()) return {};
  gnmi::Notification notification;
  gnmi::Update& update = *notification.add_update();
  *update.mutable_path() = path;
  update.mutable_val()->set_json_ietf_val(JsonOf(reply));
  return {notification};
}

}  // namespace

std::optional<std::vector<gnmi::Notification>> AnswerAs(const std::string& platform,
                                                        const v1::SwitchFacts& facts,
                                                        const std::string& target,
                                                        const gnmi::Path& path,
                                                        gnmi::Encoding encoding) {
  Tree tree(path, encoding);
  for (int i = 0; platform != "sonic" && i < facts.ports_size(); ++i) {
    AddInterface(platform, facts.ports(i), tree);
    AddTransceiver(platform, facts.ports(i), tree);
  }
  tree.Add("system/state/", "software-version", {}, facts.version());
  tree.Add("system/state/", "hostname", {}, facts.system_name());
  std::vector<gnmi::Notification> answer =
      platform == "sonic" ? AnswerAsSonic(facts, target, path) : tree.Take();
  return answer.empty() ? std::nullopt : std::optional(std::move(answer));
}

}  // namespace railcheck
