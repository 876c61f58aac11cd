#include "agent/control/probe_sessions.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/verbs/problem.h"
#include "common/log.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

struct MadeSession {
  std::shared_ptr<WatchPort> port;
  std::shared_ptr<Connection> connection;
};

// Whichever thread lets go of the connection last, the set-up thread destroys it, before its port.
absl::StatusOr<MadeSession> MakeSession(const WatchPorts& ports, const v1::WatchOrder::Beat& order,
                                        const v1::Prepare& settings, TaskQueue& setup) {
  ASSIGN_OR_RETURN(const std::shared_ptr<WatchPort> port, ports.Find(order.rail()));
  ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection,
                   Connection::CreateTwoWay(port->local(), settings, order.flow_label()));
  auto destroy = [&setup, held = port](Connection* unused) mutable {
    setup.Post([unused, last = std::move(held)] { delete unused; });
  };
  return MadeSession{port, {connection.release(), std::move(destroy)}};
}

absl::Status ConnectSession(Connection& connection, const std::string& peer_bytes) {
  v1::Endpoint peer;
  if (!peer.ParseFromString(peer_bytes)) {
    return absl::InvalidArgumentError("the peer's endpoint cannot be parsed");
  }
  return connection.Connect(peer).status();
}

}  // namespace

void ProbeSessions::Follow(const v1::WatchOrder& order, std::chrono::microseconds interval) {
  if (std::exchange(interval_, interval) != interval) {
    for (const auto& [id, end] : ends_) end->due = Time::max();
  }
  std::set<uint32_t> wanted;
  for (const v1::WatchOrder::Beat& beat : order.beats()) wanted.insert(beat.id());
  // These go first, so that the new ones can have their buffers.
  std::erase_if(ends_, [&](const auto& entry) { return !wanted.contains(entry.first); });
  for (const v1::WatchOrder::Beat& beat : order.beats()) {
    std::shared_ptr<End>& end = ends_[beat.id()];
    if (end == nullptr) {
      end = std::make_shared<End>();
      end->order = beat;
      end->report.set_id(beat.id());
      Create(end, order.settings());
    }
    if (end->order.peer().empty()) end->order.set_peer(beat.peer());
    end->order.set_running(beat.running());
    end->has_run |= beat.running();
  }
  ConnectWaiting();
}

void ProbeSessions::Create(const std::shared_ptr<End>& end, const v1::Prepare& settings) {
  setup_.Post([this, wanted = std::weak_ptr(end), order = end->order, settings] {
    if (wanted.expired()) return;
    mailbox_.Post([this, wanted, made = MakeSession(ports_, order, settings, setup_)] {
      const std::shared_ptr<End> end = wanted.lock();
      if (end == nullptr) return;
      if (!made.ok()) return Check(*end, made.status());
      end->port = made->port;
      end->connection = made->connection;
      end->report.set_endpoint(end->connection->endpoint().SerializeAsString());
      on_news_();
      ConnectWaiting();
    });
  });
}

void ProbeSessions::ConnectWaiting() {
  for (const auto& [id, end] : ends_) {
    const bool waiting = end->connection != nullptr && !end->packets && !end->order.peer().empty();
    if (waiting && !connecting_.contains(end->order.rail())) Connect(end);
  }
}

void ProbeSessions::Connect(const std::shared_ptr<End>& end) {
  const uint32_t rail = end->order.rail();
  connecting_[rail].Post([this, rail, wanted = std::weak_ptr(end), connection = end->connection,
                          peer = end->order.peer()] {
    mailbox_.Post([this, rail, wanted, status = ConnectSession(*connection, peer)] {
      connecting_.erase(rail);
      if (const std::shared_ptr<End> end = wanted.lock();
          end != nullptr && end->connection != nullptr) {
        if (status.ok()) end->packets.emplace(*end->connection, end->order.initiator());
        end->report.set_connected(status.ok());
        Check(*end, status.ok() ? end->packets->Drain() : status);
        on_news_();
      }
      ConnectWaiting();
    });
  });
}

// A session that has failed keeps its figures, and nothing else.
void ProbeSessions::Check(End& end, const absl::Status& status) {
  if (status.ok()) return;
  LogDebug(
      absl::StrCat("beat ", end.order.id(), " on rail ", end.order.rail(), ": ", status.message()));
  if (end.packets) end.packets->Report(end.report);
  end.report.clear_round_trip_ns();
  end.report.clear_endpoint();
  *end.report.mutable_problem() = ToProblem(status);
  end.packets.reset();
  end.port = nullptr;
  end.connection = nullptr;
  on_news_();
}

void ProbeSessions::KeepOnly(const WatchRails& rails) {
  for (const auto& [id, end] : ends_) {
    const auto rail = rails.find(end->order.rail());
    if (end->port == nullptr || (rail != rails.end() && rail->second.port == end->port)) continue;
    Check(*end,
          Failure(v1::OUTCOME_NO_DEVICE, absl::StrCat(end->port->device().name(),
                                                      " failed, went away or left the watch")));
  }
}

ProbeSessions::Time ProbeSessions::SendDue(Time now) {
  Time next = Time::max();
  for (const auto& [id, end] : ends_) {
    if (!end->packets || !end->order.initiator() || !end->order.running()) {
      end->due = Time::max();
      continue;
    }
    // Sessions that all began at once would keep their packets in bursts.
    if (end->due == Time::max()) end->due = now + interval_ * (random_() % 1024) / 1024;
    if (end->due <= now) {
      end->due +=
          ((now - end->due) / interval_ + 1) * interval_;  // Being late leaves no number out.
      Check(*end, end->packets->Send());
    }
    next = std::min(next, end->due);
  }
  return next;
}

void ProbeSessions::OnCompletion(const ibv_cq* cq) {
  for (const auto& [id, end] : ends_) {
    if (end->packets && end->connection->cq() == cq) return Check(*end, end->packets->Drain());
  }
}

void ProbeSessions::Report(v1::WatchReport& report) {
  for (const auto& [id, end] : ends_) {
    if (end->packets) Check(*end, end->packets->Drain());
    if (end->packets) end->packets->Report(end->report);
    if (end->has_run) end->report.clear_endpoint();
    *report.add_beats() = end->report;
  }
}

void ProbeSessions::Clear() {
  ends_.clear();
  connecting_.clear();
}

}  // namespace railcheck::agent
