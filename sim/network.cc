#include "sim/network.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"

namespace railcheck::sim {

namespace {

// For switches that the fabric file gives none. make-fabric counts up from 198.18.0.0.
std::string OwnAddress(int third_byte, int number) {
  return absl::StrCat("198.", 19 + (third_byte + number / 256) / 256, ".",
                      (third_byte + number / 256) % 256, ".", number % 256);
}

}  // namespace

Network::Network(const Fabric& fabric, const std::vector<Fault>& faults, uint64_t seed,
                 const SwitchKind& kind, const ServerKind& server)
    : fabric_(fabric),
      seed_(seed),
      server_(server),
      balancing_(kind.routing.value_or(fabric.spec().adaptive_routing()
                                           ? SwitchKind::Routing::kSpray
                                           : SwitchKind::Routing::kEcmp)),
      only_adaptive_(kind.only_adaptive),
      tunnelled_planes_(kind.tunnelled_planes),
      refresh_seconds_(kind.refresh_seconds),
      wires_out_(fabric.switches().size()),
      hosts_down_(fabric.hosts().size()),
      frontend_factors_(fabric.hosts().size(), 1) {
  for (PortId id = 0; id < std::ssize(fabric.ports()); ++id) {
    const Port& port = fabric.port(id);
    first_wires_.push_back(wires_.size());
    for (int member = 0; member < port.members; ++member) {
      wires_.push_back({.rate_bps = port.rate_bps / port.members, .port = id, .to = port.leaf});
      wires_.push_back({.rate_bps = port.rate_bps / port.members, .port = id});
    }
  }
  first_wires_.push_back(wires_.size());
  answers_from_.resize(wires_.size());
  for (UplinkId id = 0; id < std::ssize(fabric.uplinks()); ++id) AddUplink(id);
  SetReplies(kind.replies);
  for (const Fault& fault : faults) Apply(fault);
  passes_all_ =
      episodes_.empty() && !is_tunnelled() && std::ranges::all_of(wires_, [](const Wire& wire) {
        return wire.LossOf(std::numeric_limits<uint16_t>::max()) == 0 && wire.delay_seconds == 0;
      });
  std::vector<std::vector<Routing::Hop>> live(wires_out_.size());
  for (size_t node = 0; node < live.size(); ++node) {
    for (const WireId out : wires_out_[node]) {
      if (!wires_[out].down) live[node].push_back({out, wires_[out].to});
    }
  }
  routing_ = Routing(std::move(live));
}

void Network::AddUplink(UplinkId id) {
  constexpr uint32_t kVxlanBytes = 50;
  const Uplink& uplink = fabric_.uplinks()[id];
  const v1::CableSpec& cable = fabric_.spec().cables(uplink.cable);
  for (const auto& [from, to] :
       {std::pair(uplink.lower, uplink.upper), std::pair(uplink.upper, uplink.lower)}) {
    const std::string& ip =
        (cable.a().node() == fabric_.node(to).name ? cable.a() : cable.z()).ip();
    wires_out_[from].push_back(wires_.size());
    wires_.push_back({.rate_bps = fabric_.spec().uplink_bps(),
                      .tunnel_bytes = is_tunnelled() ? kVxlanBytes : 0,
                      .to = to});
    answers_from_.push_back(ip.empty() ? OwnAddress(0, 2 * id + (to == uplink.lower ? 1 : 0)) : ip);
  }
}

void Network::SetReplies(std::optional<SwitchKind::Replies> replies) {
  using Replies = SwitchKind::Replies;
  constexpr int kLoopbackRange = 240;
  std::vector<std::string> loopbacks(wires_out_.size());
  for (const v1::SwitchAddress& loopback : fabric_.spec().switch_addresses()) {
    if (const SwitchId node = fabric_.FindSwitch(loopback.name()); node != kNone)
      loopbacks[node] = loopback.ip();
  }
  for (SwitchId node = 0; node < std::ssize(loopbacks); ++node) {
    const Replies own =
        replies.value_or(loopbacks[node].empty() ? Replies::kLink : Replies::kLoopback);
    answers_as_linux_ = own == Replies::kLinux;
    if (own == Replies::kLink || answers_as_linux_) continue;
    if (loopbacks[node].empty()) loopbacks[node] = OwnAddress(kLoopbackRange, node);
    for (const WireId out : wires_out_[node])
      answers_from_[out ^ 1] = own == Replies::kNone ? "" : loopbacks[node];
  }
}

// A cable's fault is on both its wires. A switch's is on all that it sends.
std::vector<WireId> Network::WiresOf(const Part& part) const {
  if (part.kind == Part::Kind::kUplink) return {UpwardWire(part.index), UpwardWire(part.index) ^ 1};
  const bool is_switch = part.kind == Part::Kind::kSwitch;
  std::vector<WireId> found = is_switch ? wires_out_[part.index] : std::vector<WireId>();
  for (WireId id = 0; id < first_wires_.back(); ++id) {
    const PortId port = wires_[id].port;
    const bool member = part.member == kNone || (id | 1) == (SendingWire(port, part.member) | 1);
    if ((part.kind == Part::Kind::kPort && port == part.index && member) ||
        (part.kind == Part::Kind::kHost && fabric_.port(port).host == part.index) ||
        (part.kind == Part::Kind::kRail && fabric_.port(port).rail == part.index) ||
        (is_switch && wires_[id ^ 1].to == part.index)) {
      found.push_back(id);
    }
  }
  return found;
}

void Network::Apply(const Fault& fault) {
  if (fault.is_of_host_tests()) {
    host_test_faults_.try_emplace({fault.part, fault.kind}, 1).first->second *= fault.factor;
    return;
  }
  if (fault.kind == Fault::Kind::kSlowPair) {
    pair_factors_.try_emplace(std::minmax(fault.part.index, fault.with.index), 1).first->second *=
        fault.factor;
    return;
  }
  const bool of_a_switch = fault.part.kind == Part::Kind::kSwitch;
  if (of_a_switch && fault.kind == Fault::Kind::kDown)
    switch_defects_.emplace(fault.part.index, Fault::Kind::kUnreadable);
  if (of_a_switch && !fault.is_of_links()) {
    switch_defects_.emplace(fault.part.index, fault.kind);
    return;
  }
  if (fault.part.kind == Part::Kind::kHost) {
    if (fault.kind == Fault::Kind::kDown) hosts_down_[fault.part.index] = true;
    if (fault.kind == Fault::Kind::kSlowFrontend)
      frontend_factors_[fault.part.index] *= fault.factor;
  }
  std::vector<WireId> wires = WiresOf(fault.part);
  std::erase_if(wires, [&](WireId id) {
    return fault.direction == (id % 2 == 0 ? Fault::Direction::kDown : Fault::Direction::kUp);
  });
  if (!fault.comes_and_goes()) {
    for (const WireId id : wires) Apply(fault, id);
    return;
  }
  std::sort(wires.begin(), wires.end());
  episodes_.push_back({.kind = fault.kind,
                       .begin = absl::ToDoubleSeconds(fault.at),
                       .end = absl::ToDoubleSeconds(fault.at + fault.length),
                       .factor = fault.kind == Fault::Kind::kOutage ? 0
                                 : fault.kind == Fault::Kind::kDip  ? fault.factor
                                                                    : 1,
                       .wires = std::move(wires),
                       .of_a_switch = of_a_switch});
}

void Network::Apply(const Fault& fault, WireId id) {
  constexpr double kPciePayloadShare = 0.8;
  Wire& wire = wires_[id];
  if (!fault.is_of_links())
    (wire.port == kNone ? uplink_defects_ : defects_)
        .emplace(wire.port == kNone ? id : wire.port, fault.kind);
  switch (fault.kind) {
    default:
      break;
    case Fault::Kind::kNarrowPcie:
      wire.rate_bps = std::min(wire.rate_bps, kPciePayloadShare * 8e9 *
                                                  PcieGts(fabric_.port(wire.port).link_bps) /
                                                  fabric_.port(wire.port).members);
      break;
    case Fault::Kind::kCrcErrors:
      if (id % 2 == 1) wire.loss = 1 - (1 - wire.loss) * (1 - kDamagedShare);
      break;
    case Fault::Kind::kSlow:
      wire.rate_bps *= fault.factor;
      break;
    case Fault::Kind::kLoss:
      wire.loss = 1 - (1 - wire.loss) * (1 - fault.rate);
      break;
    case Fault::Kind::kBlackHole:
      wire.loss = 1;
      break;
    case Fault::Kind::kMtu:
      wire.mtu = std::min(wire.mtu, fault.bytes);
      break;
    case Fault::Kind::kDown:
      wire.down = wires_[id ^ 1].down = true;
      break;
    case Fault::Kind::kSlowGpu:
      wire.gpu_factor *= fault.factor;
      break;
    case Fault::Kind::kSlowArp:
      arp_delays_[wire.port] = std::max(arp_delays_[wire.port], fault.delay);
      break;
    case Fault::Kind::kDelay:
      wire.delay_seconds += absl::ToDoubleSeconds(fault.delay);
      break;
  }
}

absl::Duration Network::ArpDelay(PortId port) const {
  const auto found = arp_delays_.find(port);
  return found == arp_delays_.end() ? absl::ZeroDuration() : found->second;
}

bool Network::Admits(PortId src, PortId dst) const {
  return fabric_.port(src).tenant == fabric_.port(dst).tenant || Has(src, Fault::Kind::kLeak) ||
         SwitchHas(fabric_.port(src).leaf, Fault::Kind::kLeak);
}

std::vector<int> Network::LiveMembers(PortId port) const {
  std::vector<int> live;
  for (int member = 0; member < fabric_.port(port).members; ++member) {
    if (!wires_[SendingWire(port, member)].down) live.push_back(member);
  }
  return live;
}

WireId Network::HashMember(PortId port, uint64_t hash) const {
  if (fabric_.port(port).members == 1) return SendingWire(port, 0);
  const std::vector<int> live = LiveMembers(port);
  return SendingWire(port, live.empty() ? 0 : live[Mix(hash, ~port) % live.size()]);
}

bool Network::Forward(SwitchId from, PortId dst, uint64_t hash, Course& course) const {
  const SwitchId leaf = fabric_.port(dst).leaf;
  for (SwitchId at = from; at != leaf && at != kNone && leaf != kNone;) {
    const size_t choices = routing_.Choices(at, leaf);
    if (choices == 0) return false;
    const size_t used = SwitchHas(at, Fault::Kind::kPolarised) ? (choices + 1) / 2 : choices;
    const Routing::Hop hop = routing_.Choice(at, leaf, Mix(hash, at) % used);
    course.push_back({hop.wire});
    at = hop.to;
  }
  course.push_back({HashMember(dst, hash) ^ 1});
  return true;
}

Course Network::PacketCourse(PortId src, PortId dst, uint32_t label, uint32_t queue_pair) const {
  if (!Admits(src, dst)) return {};
  const uint64_t hash = Mix(Mix(seed_, PairKey(src, dst)), label);
  Course course = {{HashMember(src, hash)}};
  const uint64_t switches_hash =
      balancing_ == SwitchKind::Routing::kQueuePair ? Mix(hash, queue_pair) : hash;
  return Forward(fabric_.port(src).leaf, dst, switches_hash, course) ? course : Course();
}

Course Network::AnswerCourse(SwitchId from, PortId dst) const {
  Course course;
  return Forward(from, dst, Mix(Mix(seed_, from), dst), course) ? course : Course();
}

// Adaptive routing fills a switch's next wires in proportion to what they can carry.
Course Network::FlowCourse(PortId src, PortId dst, uint32_t label, uint32_t queue_pair,
                           bool ece) const {
  Course one = PacketCourse(src, dst, label, queue_pair);
  if (!(IsAdaptive(fabric_.port(src).leaf) || ece) || one.size() <= 2) return one;
  const SwitchId leaf = fabric_.port(dst).leaf;
  Course course = {one.front()};
  for (std::map<SwitchId, double> front = {{fabric_.port(src).leaf, 1}}; !front.contains(leaf);) {
    for (const auto& [at, share] : std::exchange(front, {})) {
      double total = 0;
      const size_t choices = routing_.Choices(at, leaf);
      for (size_t i = 0; i < choices; ++i)
        total += wires_[routing_.Choice(at, leaf, i).wire].rate_bps;
      for (size_t i = 0; i < choices; ++i) {
        const Routing::Hop hop = routing_.Choice(at, leaf, i);
        course.push_back({hop.wire, static_cast<float>(share * wires_[hop.wire].rate_bps / total)});
        front[hop.to] += course.back().share;
      }
    }
  }
  course.push_back(one.back());
  return course;
}

}  // namespace railcheck::sim
