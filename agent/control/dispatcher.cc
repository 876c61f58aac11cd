#include "agent/control/dispatcher.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/control/gather.h"
#include "agent/control/rails.h"
#include "agent/verbs/problem.h"
#include "common/log.h"
#include "common/version.h"

namespace railcheck::agent {
namespace {

v1::Surveyed Describe(HostBackend& host, const std::vector<v1::PortFacts>& ports,
                      const v1::Survey& survey, const std::string& controller) {
  return DescribeRails(survey.rails(), ports, [&](const std::vector<v1::PortFacts*>& selected) {
    return host.Audit(selected, controller);
  });
}

template <typename Answer>
Reply<Answer> Within(Answer* (v1::AgentMessage::*field)(), Reply<v1::AgentMessage> send) {
  return [field, send = std::move(send)](Answer answer) {
    v1::AgentMessage message;
    *(message.*field)() = std::move(answer);
    send(std::move(message));
  };
}

Reply<v1::AgentMessage> InOneMessage(size_t answers, Reply<v1::AgentMessage> send) {
  const auto gather =
      std::make_shared<Gather<v1::AgentMessage>>(v1::AgentMessage(), answers, std::move(send));
  return [gather](v1::AgentMessage message) { gather->Add(0, std::move(message)); };
}

// Gives each port its share of an order through `method`, and replies with the merged answers.
template <typename Merger, typename Order, typename Answer>
void Scatter(std::map<PortBackend*, Order> shares,
             void (PortBackend::*method)(Order, Reply<Answer>), Answer answer,
             Reply<Answer> reply) {
  const auto merger = std::make_shared<Merger>(std::move(answer), shares.size(), std::move(reply));
  size_t part = 0;
  for (auto& [port, share] : shares) {
    (port->*method)(std::move(share),
                    [merger, part](Answer&& piece) { merger->Add(part, std::move(piece)); });
    ++part;
  }
}

}  // namespace

Dispatcher::Dispatcher(HostBackend& host, Reply<v1::AgentMessage> send)
    : host_(host), send_(std::move(send)), upkeep_(host, send_) {}

Dispatcher::~Dispatcher() { EndRun(); }

v1::AgentMessage Dispatcher::Hello(const std::string& host_name) {
  v1::AgentMessage message;
  v1::Hello& hello = *message.mutable_hello();
  hello.set_host(host_name);
  hello.set_version(Version());
  hello.set_protocol(kAgentProtocol);
  // A container's sysfs also has the NICs that it was not given, which are no rails.
  for (v1::PortFacts& port : host_.ListPorts()) {
    if (WhyHidden(port) == nullptr) *hello.add_ports() = std::move(port);
  }
  return message;
}

void Dispatcher::Handle(const v1::ControllerMessage& message) {
  if (message.sent_us() != 0) clock_.Hear(message.sent_us(), SteadyMicros());
  upkeep_.Handle(message, controller_);
  if (message.has_survey()) Survey(message);
  if (run_ == nullptr || message.epoch() != run_->epoch || message.run() != run_->id) {
    if (!Upkeep::Concerns(message))
      LogDebug(absl::StrCat("dropped a stale order of run ", message.run()));
    return;
  }
  // Releases come first, so that the next round can have their buffers.
  for (const uint32_t round : message.release()) Release(round);
  if (message.has_stop()) Stop(message.stop().round());
  if (message.has_timetable()) Follow(message.timetable());
  const bool joins = message.has_timetable() && message.has_connect() && message.has_prepare();
  const Reply<v1::AgentMessage> send = joins ? InOneMessage(2, ReplyInRun()) : ReplyInRun();
  if (message.has_connect())
    Connect(message.connect(), Within(&v1::AgentMessage::mutable_connected, send));
  // The controller must know of a job before it judges figures that the job may have spoilt.
  if (message.has_start()) {
    Start(message.start(), [run = run_.get(), send = ReplyIn(&v1::AgentMessage::mutable_report)](
                               v1::TurnReport report) {
      if (run->guard && !report.interim()) run->guard->Check();
      send(std::move(report));
    });
  }
  if (message.has_prepare())
    Prepare(message.prepare(), Within(&v1::AgentMessage::mutable_prepared, send));
  if (message.has_trace()) Trace(message.trace());
  if (message.stop_host_test() || message.has_host_test()) run_->host_test.reset();
  if (message.has_host_test()) StartHostTest(message.host_test());
  if (message.reread()) Reread();
  if (message.end_run()) EndRun();
}

Reply<v1::AgentMessage> Dispatcher::ReplyInRun() {
  return [this, run = run_.get()](v1::AgentMessage message) {
    if (run->ended) return;
    message.set_epoch(run->epoch);
    message.set_run(run->id);
    send_(std::move(message));
  };
}

template <typename Answer>
Reply<Answer> Dispatcher::ReplyIn(Answer* (v1::AgentMessage::*field)()) {
  return Within(field, ReplyInRun());
}

void Dispatcher::Survey(const v1::ControllerMessage& message) {
  EndRun();
  run_ = std::make_unique<Run>();
  run_->epoch = message.epoch();
  run_->id = message.run();
  run_->survey = message.survey();
  LogInfo(absl::StrCat("run ", run_->id, " begins"));

  const std::vector<v1::PortFacts> ports = host_.ListPorts();
  v1::Surveyed answer = Describe(host_, ports, run_->survey, controller_);
  for (int i = 0; i < answer.rails_size(); ++i) {
    const v1::Survey::Rail& rail = run_->survey.rails(i);
    v1::Surveyed::Rail& found = *answer.mutable_rails(i);
    OpenedPort& opened = run_->rails[rail.rail()];
    const absl::Status named =
        found.has_facts() ? CheckNotSecondName(answer, i) : NoSuchPort(rail.selector(), ports);
    opened = named.ok() ? host_.Open(found.facts(), rail.rail()) : OpenedPort{nullptr, named};
    if (opened.status.ok()) continue;
    *found.mutable_problem() = ToProblem(opened.status);
    LogWarning(absl::StrCat("rail ", rail.rail(), ": ", opened.status.message()));
  }
  if (!run_->survey.frontend().empty()) *answer.mutable_frontend() = OpenFrontend();
  answer.set_takes_timetables(clock_.is_set());
  answer.set_takes_host_tests(true);
  ReplyIn (&v1::AgentMessage::mutable_surveyed)(std::move(answer));
  if (!run_->survey.has_guard()) return;
  run_->guard.emplace(host_, SelectPorts(run_->survey.rails(), ports), run_->survey.guard(),
                      ReplyIn(&v1::AgentMessage::mutable_activity));
}

v1::Surveyed::Rail Dispatcher::OpenFrontend() {
  v1::Surveyed::Rail found;
  const absl::StatusOr<v1::PortFacts> facts = host_.DescribeFrontend(run_->survey.frontend());
  if (facts.ok()) *found.mutable_facts() = *facts;
  run_->frontend = facts.ok() ? host_.OpenFrontend(*facts) : OpenedPort{nullptr, facts.status()};
  if (const absl::Status& status = run_->frontend.status; !status.ok()) {
    *found.mutable_problem() = ToProblem(status);
    LogWarning(absl::StrCat("frontend: ", status.message()));
  }
  return found;
}

// It is answered even if the run ends meanwhile: a run's last reading may come with its end.
void Dispatcher::Reread() {
  if (!run_->rereads) run_->rereads.emplace();
  run_->rereads->Post([this, run = run_.get(), controller = controller_] {
    v1::AgentMessage message;
    message.set_epoch(run->epoch);
    message.set_run(run->id);
    *message.mutable_reread() = Describe(host_, host_.ListPorts(), run->survey, controller);
    if (!run->survey.frontend().empty()) {
      v1::Surveyed::Rail& frontend = *message.mutable_reread()->mutable_frontend();
      const absl::StatusOr<v1::PortFacts> facts = host_.DescribeFrontend(run->survey.frontend());
      if (facts.ok()) *frontend.mutable_facts() = *facts;
    }
    send_(std::move(message));
  });
}

Dispatcher::Route Dispatcher::RouteToFrontend() const {
  if (run_->frontend.backend == nullptr) return run_->frontend.status;
  return run_->frontend.backend.get();
}

Dispatcher::Route Dispatcher::RouteToRail(uint32_t rail) const {
  const auto found = run_->rails.find(rail);
  if (found == run_->rails.end()) {
    return Failure(v1::OUTCOME_NO_DEVICE, absl::StrCat("rail ", rail, " was not surveyed"));
  }
  if (found->second.backend == nullptr) return found->second.status;
  return found->second.backend.get();
}

Dispatcher::Route Dispatcher::RouteToConnection(uint32_t round, uint32_t connection) const {
  if (const auto routes = run_->routes.find(round); routes != run_->routes.end()) {
    const auto route = routes->second.find(connection);
    if (route != routes->second.end()) return route->second;
  }
  return absl::NotFoundError(
      absl::StrFormat("connection %d of round %d is not prepared", connection, round));
}

void Dispatcher::Prepare(const v1::Prepare& order, Reply<v1::Prepared> reply) {
  v1::Prepare blank = order;
  blank.clear_ends();
  v1::Prepared answer;
  answer.set_round(order.round());
  std::map<PortBackend*, v1::Prepare> shares;
  for (const v1::Prepare::End& end : order.ends()) {
    Route route = end.frontend() ? RouteToFrontend() : RouteToRail(end.rail());
    if (!run_->routes[order.round()].emplace(end.connection(), route).second) {
      route = absl::AlreadyExistsError("the connection is already prepared");
    }
    if (route.ok()) {
      *shares.try_emplace(*route, blank).first->second.add_ends() = end;
      continue;
    }
    v1::Prepared::End& failed = *answer.add_ends();
    failed.set_connection(end.connection());
    *failed.mutable_problem() = ToProblem(route.status());
  }
  Scatter<Gather<v1::Prepared>>(std::move(shares), &PortBackend::Prepare, std::move(answer),
                                std::move(reply));
}

void Dispatcher::Connect(const v1::Connect& order, Reply<v1::Connected> reply) {
  v1::Connected answer;
  answer.set_round(order.round());
  std::map<PortBackend*, v1::Connect> shares;
  for (const v1::Connect::End& end : order.ends()) {
    const Route route = RouteToConnection(order.round(), end.connection());
    if (route.ok()) {
      shares[*route].set_round(order.round());
      *shares[*route].add_ends() = end;
      continue;
    }
    v1::Connected::End& failed = *answer.add_ends();
    failed.set_connection(end.connection());
    *failed.mutable_problem() = ToProblem(route.status());
  }
  Scatter<Gather<v1::Connected>>(std::move(shares), &PortBackend::Connect, std::move(answer),
                                 std::move(reply));
}

void Dispatcher::Start(const v1::Start& order, Reply<v1::TurnReport> reply) {
  v1::Start blank;
  blank.set_round(order.round());
  blank.set_turn(order.turn());
  blank.set_duration_us(order.duration_us());
  blank.set_grace_us(order.grace_us());
  if (order.at_us() == 0) {
    blank.set_interim_us(order.interim_us());
  } else {
    blank.set_at_us(clock_.ToOwn(order.at_us()));
    blank.set_most_late_us(order.most_late_us());
  }
  v1::TurnReport answer;
  answer.set_round(order.round());
  answer.set_turn(order.turn());
  std::map<PortBackend*, v1::Start> shares;
  for (const v1::Start::Flow& flow : order.flows()) {
    const Route route = RouteToConnection(order.round(), flow.connection());
    if (route.ok()) {
      *shares.try_emplace(*route, blank).first->second.add_flows() = flow;
      continue;
    }
    v1::FlowResult& failed = *answer.add_flows();
    failed.set_id(flow.id());
    *failed.mutable_problem() = ToProblem(route.status());
  }
  Scatter<TurnGather>(std::move(shares), &PortBackend::Start, std::move(answer), std::move(reply));
}

void Dispatcher::Follow(const v1::Timetable& timetable) {
  if (!run_->reports) run_->reports.emplace();
  const auto gather = std::make_shared<TimetableGather>(
      timetable, [run = run_.get(), send = ReplyIn(&v1::AgentMessage::mutable_timetable)](
                     v1::TimetableReport report) {
        run->reports->Post([run, send, report = std::move(report)]() mutable {
          if (run->guard) run->guard->Check();
          send(std::move(report));
        });
      });
  for (int i = 0; i < timetable.turns_size(); ++i) {
    Start(timetable.turns(i),
          [gather, i](v1::TurnReport report) { gather->Add(i, std::move(report)); });
  }
}

void Dispatcher::Trace(const v1::TraceOrder& order) {
  v1::TraceOrder blank = order;
  blank.clear_peers();
  v1::Traced answer;
  answer.set_id(order.id());
  std::map<PortBackend*, v1::TraceOrder> shares;
  std::map<PortBackend*, std::vector<int>> indexes;
  for (int i = 0; i < order.peers_size(); ++i) {
    const Route route = RouteToRail(order.peers(i).rail());
    if (route.ok()) {
      *shares.try_emplace(*route, blank).first->second.add_peers() = order.peers(i);
      indexes[*route].push_back(i);
      continue;
    }
    v1::Traced::Peer& failed = *answer.add_peers();
    failed.set_index(i);
    failed.set_error(std::string{route.status().message()});
  }
  const auto merger = std::make_shared<Gather<v1::Traced>>(
      std::move(answer), shares.size(), ReplyIn(&v1::AgentMessage::mutable_traced));
  for (auto& [port, share] : shares) {
    port->Trace(std::move(share), [merger, own = std::move(indexes[port])](v1::Traced piece) {
      for (int i = 0; i < piece.peers_size(); ++i) piece.mutable_peers(i)->set_index(own[i]);
      merger->Add(0, std::move(piece));
    });
  }
}

void Dispatcher::StartHostTest(v1::HostTest test) {
  test.set_yields_to_jobs(run_->survey.has_guard());
  *test.mutable_ignored_processes() = run_->survey.guard().ignored_processes();
  run_->host_test = host_.StartHostTest(
      test, [run = run_.get(),
             send = ReplyIn(&v1::AgentMessage::mutable_host_test)](v1::HostTestResult result) {
        if (run->guard) run->guard->Check();
        send(std::move(result));
      });
}

void Dispatcher::Stop(uint32_t round) {
  for (const auto& [rail, port] : run_->rails) {
    if (port.backend != nullptr) port.backend->Stop(round);
  }
  if (run_->frontend.backend != nullptr) run_->frontend.backend->Stop(round);
}

void Dispatcher::Release(uint32_t round) {
  run_->routes.erase(round);
  for (const auto& [rail, port] : run_->rails) {
    if (port.backend != nullptr) port.backend->Release(round);
  }
  if (run_->frontend.backend != nullptr) run_->frontend.backend->Release(round);
}

void Dispatcher::EndRun() {
  if (run_ == nullptr) return;
  run_->ended = true;
  // Every port stops sending before any is waited for.
  while (!run_->routes.empty()) Release(run_->routes.begin()->first);
  run_->host_test.reset();
  run_->rails.clear();
  run_->frontend.backend.reset();
  run_->reports.reset();
  run_->guard.reset();
  run_->rereads.reset();
  LogInfo(absl::StrCat("run ", run_->id, " is over"));
  run_.reset();
}

}  // namespace railcheck::agent
