#include "agent/control/split_port.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/control/gather.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {
namespace {

// Set in the id of a connection's second half, and in those of its flows.
constexpr uint32_t kSecondHalf = 1U << 31;

constexpr char kPeerCannotSplit[] =
    "a Socket Direct port is loaded through both its PCI functions, and the other host's agent is "
    "too old to take part; update railcheck-agent there";

// Has `join` add each second half's entry to its first half's, and removes it.
template <typename Entry, typename Join>
void JoinHalves(google::protobuf::RepeatedPtrField<Entry>& entries,
                uint32_t (Entry::*id_of)() const, Join join) {
  const auto is_second = [&](const Entry& entry) { return ((entry.*id_of)() & kSecondHalf) != 0; };
  std::map<uint32_t, const Entry*> seconds;
  for (const Entry& entry : entries) {
    if (is_second(entry)) seconds[(entry.*id_of)() & ~kSecondHalf] = &entry;
  }
  for (Entry& entry : entries) {
    const auto second = seconds.find((entry.*id_of)());
    if (second != seconds.end()) join(entry, *second->second);
  }
  entries.erase(std::remove_if(entries.begin(), entries.end(), is_second), entries.end());
}

// `where` tells the reader that the problem is the second function's.
template <typename Entry>
void TakeSecondProblem(Entry& first, const Entry& second, const std::string& where) {
  if (!second.has_problem()) return;
  if (first.has_problem() && second.problem().outcome() != v1::OUTCOME_CORRUPT) return;
  first.mutable_problem()->set_outcome(second.problem().outcome());
  first.mutable_problem()->set_detail(where + second.problem().detail());
}

void JoinAnswer(v1::Prepared& answer, const std::string& where) {
  using End = v1::Prepared::End;
  JoinHalves(*answer.mutable_ends(), &End::connection, [&](End& first, const End& second) {
    TakeSecondProblem(first, second, where);
    if (first.has_problem()) return first.clear_endpoint();
    v1::Endpoint addition;
    addition.set_second_half(second.endpoint());
    first.mutable_endpoint()->append(addition.SerializeAsString());  // Parsing merges the two.
    first.mutable_queue_pairs()->MergeFrom(second.queue_pairs());
  });
}

void JoinAnswer(v1::Connected& answer, const std::string& where) {
  using End = v1::Connected::End;
  JoinHalves(*answer.mutable_ends(), &End::connection, [&](End& first, const End& second) {
    TakeSecondProblem(first, second, where);
    first.set_mtu(std::min(first.mtu(), second.mtu()));
    first.set_contact_us(std::max(first.contact_us(), second.contact_us()));
    first.set_ece(first.ece() && second.ece());
  });
}

// Each function counts the losses of its own queue pairs. Half a count is no count.
v1::CounterDeltas SumOfFunctions(const v1::CounterDeltas& a, const v1::CounterDeltas& b) {
  v1::CounterDeltas sum;
  sum.set_rail(a.rail());
  if (a.has_sequence_errors() && b.has_sequence_errors())
    sum.set_sequence_errors(a.sequence_errors() + b.sequence_errors());
  if (a.has_timeouts() && b.has_timeouts()) sum.set_timeouts(a.timeouts() + b.timeouts());
  if (a.has_out_of_sequence() && b.has_out_of_sequence())
    sum.set_out_of_sequence(a.out_of_sequence() + b.out_of_sequence());
  return sum;
}

void JoinAnswer(v1::TurnReport& report, const std::string& where) {
  using Result = v1::FlowResult;
  JoinHalves(*report.mutable_flows(), &Result::id, [&](Result& first, const Result& second) {
    TakeSecondProblem(first, second, where);
    first.set_payload_bps(first.payload_bps() + second.payload_bps());
    first.mutable_queue_pair_messages()->MergeFrom(second.queue_pair_messages());
    first.set_payload_missing(first.payload_missing() || second.payload_missing());
    if (!first.has_ring()) return;
    v1::RingFigures& ring = *first.mutable_ring();
    ring.set_busy_bps(ring.busy_bps() + second.ring().busy_bps());
    ring.set_checked(std::min(ring.checked(), second.ring().checked()));
  });
  if (report.counters_size() != 2) return;
  *report.mutable_counters(0) = SumOfFunctions(report.counters(0), report.counters(1));
  report.mutable_counters()->RemoveLast();
}

// A ring becomes two, side by side.
v1::Prepare::End FirstHalfOf(v1::Prepare::End end, const v1::ProbeSettings& settings) {
  const uint32_t queue_pairs = end.queue_pairs() != 0 ? end.queue_pairs() : settings.queue_pairs();
  end.set_queue_pairs((queue_pairs + 1) / 2);
  if (const uint32_t chunk = end.ring().chunk_bytes(); chunk >= 8)
    end.mutable_ring()->set_chunk_bytes(chunk / 8 * 4);
  return end;
}

bool CarriesLoad(v1::Probe probe) {
  return probe == v1::PROBE_WRITE_BW || probe == v1::PROBE_READ_BW || probe == v1::PROBE_RING;
}

class SplitPort final : public PortBackend {
 public:
  SplitPort(std::unique_ptr<PortBackend> first, std::optional<SecondFunction> second)
      : first_(std::move(first)) {
    if (!second) return;
    second_ = std::move(second->opened.backend);
    if (second_ == nullptr) refusal_ = second->opened.status;
    where_ = absl::StrCat("on ", second->device, ", the port's second PCI function: ");
  }

  void Prepare(v1::Prepare order, Reply<v1::Prepared> reply) override {
    if (std::none_of(order.ends().begin(), order.ends().end(),
                     [](const v1::Prepare::End& end) { return end.halves(); }))
      return first_->Prepare(std::move(order), std::move(reply));
    v1::Prepare blank = order;
    blank.clear_ends();
    Shares<v1::Prepare> shares{blank, blank};
    v1::Prepared refused;
    for (v1::Prepare::End end : order.ends()) {
      if (end.halves()) end = FirstHalfOf(end, order.settings());
      *shares.first.add_ends() = end;
      if (!end.halves()) continue;
      halved_[order.round()].insert(end.connection());
      end.set_connection(end.connection() | kSecondHalf);
      if (end.spread()) end.set_flow_label(end.flow_label() + end.queue_pairs());
      if (refusal_.ok()) {
        *OfSecondHalves(shares).add_ends() = end;
        continue;
      }
      v1::Prepared::End& failed = *refused.add_ends();
      failed.set_connection(end.connection());
      *failed.mutable_problem() = ToProblem(refusal_);
    }
    Send<Gather<v1::Prepared>>(&PortBackend::Prepare, std::move(shares), std::move(refused),
                               std::move(reply));
  }

  void Connect(v1::Connect order, Reply<v1::Connected> reply) override {
    if (!halved_.contains(order.round()))
      return first_->Connect(std::move(order), std::move(reply));
    v1::Connect blank;
    blank.set_round(order.round());
    Shares<v1::Connect> shares{blank, blank};
    v1::Connected refused;
    for (const v1::Connect::End& end : order.ends()) {
      v1::Endpoint peer;
      if (!IsHalved(order.round(), end.connection()) || !peer.ParseFromString(end.peer())) {
        *shares.first.add_ends() = end;
      } else if (peer.second_half().empty()) {
        v1::Connected::End& failed = *refused.add_ends();
        failed.set_connection(end.connection());
        *failed.mutable_problem() = ToProblem(Failure(v1::OUTCOME_SETUP_ERROR, kPeerCannotSplit));
      } else {
        const int labels = end.flow_labels_size() / 2;
        v1::Connect::End& first = *shares.first.add_ends() = end;
        first.mutable_flow_labels()->Truncate(labels);
        v1::Connect::End& second = *OfSecondHalves(shares).add_ends() = end;
        second.set_connection(end.connection() | kSecondHalf);
        second.set_peer(peer.second_half());
        second.mutable_flow_labels()->Assign(end.flow_labels().begin() + labels,
                                             end.flow_labels().end());
      }
    }
    Send<Gather<v1::Connected>>(&PortBackend::Connect, std::move(shares), std::move(refused),
                                std::move(reply));
  }

  void Start(v1::Start order, Reply<v1::TurnReport> reply) override {
    const auto splits = [&](const v1::Start::Flow& flow) {
      return CarriesLoad(flow.probe()) && IsHalved(order.round(), flow.connection());
    };
    if (std::ranges::none_of(order.flows(), splits))
      return first_->Start(std::move(order), std::move(reply));
    v1::Start blank = order;
    blank.clear_flows();
    Shares<v1::Start> shares{blank, blank};
    for (const v1::Start::Flow& flow : order.flows()) {
      v1::Start::Flow& first = *shares.first.add_flows() = flow;
      if (!splits(flow)) continue;
      first.set_pace_bps(flow.pace_bps() / 2);
      first.set_expected_bps(flow.expected_bps() / 2);
      v1::Start::Flow& second = *OfSecondHalves(shares).add_flows() = first;
      second.set_id(flow.id() | kSecondHalf);
      second.set_connection(flow.connection() | kSecondHalf);
    }
    Send<TurnGather>(&PortBackend::Start, std::move(shares), v1::TurnReport(), std::move(reply));
  }

  void Stop(uint32_t round) override {
    first_->Stop(round);
    if (second_ != nullptr) second_->Stop(round);
  }

  void Release(uint32_t round) override {
    halved_.erase(round);
    first_->Release(round);
    if (second_ != nullptr) second_->Release(round);
  }

  void Trace(v1::TraceOrder order, Reply<v1::Traced> reply) override {
    first_->Trace(std::move(order), std::move(reply));
  }

 private:
  template <typename Order>
  using Shares = std::pair<Order, Order>;  // By function.

  template <typename Order>
  Order& OfSecondHalves(Shares<Order>& shares) const {
    return second_ != nullptr ? shares.second : shares.first;
  }

  bool IsHalved(uint32_t round, uint32_t connection) const {
    const auto found = halved_.find(round);
    return found != halved_.end() && found->second.contains(connection);
  }

  template <typename Merger, typename Order, typename Answer>
  void Send(void (PortBackend::*method)(Order, Reply<Answer>), Shares<Order> shares, Answer refused,
            Reply<Answer> reply) {
    Reply<Answer> joined = [where = where_, reply = std::move(reply)](Answer answer) {
      JoinAnswer(answer, where);
      reply(std::move(answer));
    };
    const size_t parts = second_ != nullptr ? 2 : 1;
    const auto merger = std::make_shared<Merger>(std::move(refused), parts, std::move(joined));
    (first_.get()->*method)(std::move(shares.first),
                            [merger](const Answer& piece) { merger->Add(0, piece); });
    if (second_ == nullptr) return;
    (second_.get()->*method)(std::move(shares.second),
                             [merger](const Answer& piece) { merger->Add(1, piece); });
  }

  const std::unique_ptr<PortBackend> first_;
  std::unique_ptr<PortBackend> second_;
  absl::Status refusal_;  // Why the port's second function cannot be used.
  std::string where_;
  std::map<uint32_t, std::set<uint32_t>> halved_;  // Connections, by round.
};

}  // namespace

std::unique_ptr<PortBackend> SplittingPort(std::unique_ptr<PortBackend> first,
                                           std::optional<SecondFunction> second) {
  return std::make_unique<SplitPort>(std::move(first), std::move(second));
}

}  // namespace railcheck::agent
