#include "tests/campaign/month.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <set>
#include <stdexcept>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "controller/topology/part_names.h"
#include "sim/chance.h"
#include "tests/campaign/month_oracle.h"
#include "tests/support/cluster.h"
#include "tests/support/made_fabric.h"

namespace railcheck {

namespace {

// The hosts of a rack share a leaf on each rail.
constexpr int kRacks = 4;
constexpr int kRackHosts = 4;
constexpr int kHosts = kRacks * kRackHosts;
constexpr int kRails = 2;

constexpr absl::Duration kDay = absl::Hours(24);
constexpr absl::Duration kSweepAt = absl::Minutes(150);
constexpr absl::Duration kMoment = absl::Seconds(5);
constexpr absl::Duration kTimeToFind = absl::Minutes(6);      // For the watch, and then a drain.
constexpr absl::Duration kTimeToRecover = absl::Minutes(12);  // For the watch, and then a resume.
constexpr absl::Duration kRepairHold = absl::Hours(6);

struct FaultKind {
  const char* name;
  Part::Kind part;
  const char* fault;
};
constexpr FaultKind kSlowPort = {"slow port", Part::Kind::kPort, "slow, factor: 0.5"};
constexpr FaultKind kLossyPort = {"lossy port", Part::Kind::kPort, "loss, rate: 0.01"};
constexpr FaultKind kDimPort = {"dim optic", Part::Kind::kPort, "dim_optic"};
constexpr FaultKind kSlowUplink = {"slow uplink", Part::Kind::kUplink, "slow, factor: 0.5"};
constexpr FaultKind kFaultKinds[] = {kSlowPort,
                                     kLossyPort,
                                     kDimPort,
                                     kSlowUplink,
                                     {"port down", Part::Kind::kPort, "down"},
                                     {"dead uplink", Part::Kind::kUplink, "blackhole"},
                                     {"dead leaf", Part::Kind::kSwitch, "down"}};

v1::FabricSpec MonthPod(bool watch) {
  return MadeFabric({.hosts = kHosts,
                     .rails = kRails,
                     .hosts_per_leaf = kRackHosts,
                     .spines = 4,
                     .more_keys = absl::StrCat("sweeps: [{at: '02:30'}]\n"
                                               "busy_command: [jobs]\n"
                                               "drain_command: [drain, '{host}']\n"
                                               "resume_command: [resume, '{host}']\n"
                                               "watch: ",
                                               watch ? "true" : "false", "\n")});
}

class Month {
 public:
  explicit Month(const MonthPlan& plan)
      : plan_(plan), cluster_(MonthPod(plan.watch)), oracle_(cluster_.fabric), chance_(plan.seed) {
    cluster_.on_order = [this](HostId host, const v1::ControllerMessage& order) {
      oracle_.OnOrder(host, order, Now());
    };
    cluster_.on_command = [this](const std::string& command) { return OnCommand(command); };
  }

  MonthOutcome Simulate();

 private:
  using Event = std::function<void()>;
  struct Job {
    int id = 0;
    bool is_listed = false;
    bool uses_rdma = false;
  };
  // A fault until its repair is proved, or a planned hold. A rack has one at a time, so that no
  // fault hides behind another, or behind a hold.
  struct Ticket {
    Part part;
    const FaultKind* kind = nullptr;
    bool is_held = false;
    int proofs = 0;
    std::string last_proof;
  };

  const Fabric& fabric() const { return cluster_.fabric; }
  absl::Time Now() const { return cluster_.time_of_day(); }
  bool IsRunning() const { return !cluster_.manager->Progress().empty(); }
  absl::Duration Hours(double low, double high) { return absl::Hours(chance_.Between(low, high)); }
  void After(absl::Duration time, Event event) { agenda_.emplace(Now() + time, std::move(event)); }
  void Repeat(double low_hours, double high_hours, void (Month::*event)());
  void StayAwake(absl::Duration time) { awake_until_ = std::max(awake_until_, Now() + time); }
  void PassUntil(absl::Time time);
  void FinishRuns();

  std::string OnCommand(const std::string& command);
  void UpdateNetwork();
  void StartJob();
  void EndJob(int id);
  void CancelJobs();

  Part PartIn(int rack, Part::Kind kind);
  std::optional<std::string> Submit(const v1::RunRequest& request);
  bool HasPassed(const std::string& run) const;
  std::optional<std::string> Retest(const std::string& run);
  void RunByHand();
  void DisturbRun();
  void Restart();

  int FreeRack();
  int Break(const FaultKind& kind);
  void BreakNowAndThen(const FaultKind& kind);
  void AwaitFinding(int rack);
  void Repair(int rack);
  void Prove(int rack);
  void Hold(int rack, absl::Duration time);
  void HoldUntilItExpires(int rack, absl::Duration time);
  void PlanHold();

  void PlanNights();
  void CountReports();

  const MonthPlan plan_;
  Cluster cluster_;
  MonthOracle oracle_;
  sim::Chance chance_;
  const absl::Time began_ = Now();
  const absl::Time last_day_ = began_ + (plan_.days - 1) * kDay;  // Nothing is repaired on it.
  const absl::Time last_ticket_ = last_day_ - kDay;
  std::multimap<absl::Time, Event> agenda_;
  absl::Time awake_until_ = absl::InfinitePast();
  absl::Time reserved_until_ = absl::InfinitePast();  // No job starts before.
  std::map<HostId, Job> jobs_;
  std::set<HostId> drained_;
  std::map<int, Ticket> tickets_;  // By rack.
  std::map<std::string, int> events_;
};

// Time.

void Month::Repeat(double low_hours, double high_hours, void (Month::*event)()) {
  After(Hours(low_hours, high_hours), [this, low_hours, high_hours, event] {
    (this->*event)();
    Repeat(low_hours, high_hours, event);
  });
}

void Month::PassUntil(absl::Time time) {
  while (Now() < time) {
    if (IsRunning()) StayAwake(2 * kMoment);
    if (!plan_.skips_quiet_time) {
      cluster_.Pass(time - Now());
    } else if (Now() < awake_until_) {
      cluster_.Pass(std::min(kMoment, time - Now()));
    } else {
      cluster_.SetClock(time - Now());
    }
  }
}

void Month::FinishRuns() {
  const absl::Time limit = Now() + absl::Hours(2);
  while (IsRunning()) {
    if (Now() > limit) throw std::runtime_error("a run has not ended in two hours");
    cluster_.Pass(kMoment);
  }
}

// The scheduler.

std::string Month::OnCommand(const std::string& command) {
  const std::vector<std::string> words = absl::StrSplit(command, '|');
  std::string output;
  if (words[0] == "jobs") {
    for (const auto& [host, job] : jobs_) {
      if (job.is_listed) absl::StrAppend(&output, fabric().host(host).name, "\n");
    }
    return output;
  }
  ++events_[words[0]];
  const HostId host = fabric().FindHost(words.at(1));
  if (words[0] == "drain") {
    oracle_.OnDrain(host, Now());
    drained_.insert(host);
  } else {
    drained_.erase(host);
  }
  return output;
}

void Month::UpdateNetwork() {
  std::string faults;
  const auto add = [&](const Part& part, const char* fault) {
    absl::StrAppend(&faults, "{part: '", PartName(fabric(), part), "', fault: ", fault, "},");
  };
  for (const auto& [host, job] : jobs_) {
    if (job.uses_rdma) add(Part::Host(host), "busy");
  }
  for (const auto& [rack, ticket] : tickets_) {
    if (oracle_.faults().contains(ticket.part)) add(ticket.part, ticket.kind->fault);
  }
  cluster_.SetFaults(faults);
  StayAwake(kMoment);
}

// One job in four sends no packet, and one was started behind the scheduler's back.
void Month::StartJob() {
  const int sort = chance_.Below(4);
  const int size = 2 + chance_.Below(5);
  const HostId first = kRackHosts * chance_.Below(kRacks);
  std::vector<HostId> hosts;
  for (int i = 0; i < kHosts && std::ssize(hosts) < size; ++i) {
    const HostId host = (first + i) % kHosts;
    if (!jobs_.contains(host) && !drained_.contains(host)) hosts.push_back(host);
  }
  if (hosts.empty() || Now() < reserved_until_) return;
  const Job job{.id = ++events_["job"], .is_listed = sort != 0, .uses_rdma = sort != 1};
  for (const HostId host : hosts) {
    jobs_[host] = job;
    oracle_.StartJob(host, job.is_listed, Now());
  }
  UpdateNetwork();
  After(Hours(2, 12), [this, id = job.id] { EndJob(id); });
}

void Month::EndJob(int id) {
  std::vector<HostId> hosts;
  for (const auto& [host, job] : jobs_) {
    if (job.id == id) hosts.push_back(host);
  }
  if (hosts.empty()) return;  // It was cancelled.
  for (const HostId host : hosts) {
    jobs_.erase(host);
    oracle_.EndJob(host);
  }
  UpdateNetwork();
  for (const HostId host : hosts) {
    v1::RunRequest request;
    request.set_profile("epilog");
    request.set_hosts(fabric().host(host).name);
    request.set_epilog(true);
    Submit(request);
  }
}

void Month::CancelJobs() {
  for (const auto& [host, job] : jobs_) oracle_.EndJob(host);
  jobs_.clear();
  UpdateNetwork();
}

// The operators.

Part Month::PartIn(int rack, Part::Kind kind) {
  const HostId host = rack * kRackHosts + chance_.Below(kRackHosts);
  const PortId port = fabric().FindPort(host, chance_.Below(kRails));
  const SwitchId leaf = fabric().port(port).leaf;
  if (kind == Part::Kind::kHost) return Part::Host(host);
  if (kind == Part::Kind::kPort) return Part::Port(port);
  if (kind == Part::Kind::kSwitch) return Part::Switch(leaf);
  const std::vector<LinkId>& links = fabric().node(leaf).links_out;
  return fabric().PartOf(links[chance_.Below(links.size())]);
}

// An epilog check waits for no other run, and a run that measured nothing has no retest.
std::optional<std::string> Month::Submit(const v1::RunRequest& request) {
  const absl::StatusOr<v1::RunSummary> run = cluster_.manager->Submit(request);
  if (run.ok()) return run->run();
  if (request.retest_of().empty() && !(request.epilog() && absl::IsAborted(run.status())))
    oracle_.Complain(Now(), absl::StrCat("a run is refused: ", run.status().message()));
  return std::nullopt;
}

bool Month::HasPassed(const std::string& run) const {
  return std::ranges::any_of(cluster_.reports, [&](const v1::Report& report) {
    return report.run() == run && report.verdict() == "pass";
  });
}

std::optional<std::string> Month::Retest(const std::string& run) {
  v1::RunRequest request;
  request.set_retest_of(run);
  return Submit(request);
}

void Month::RunByHand() {
  if (Now() > last_day_) return;
  const int sort = chance_.Below(5);
  const int rack = chance_.Below(kRacks);
  const HostId first = rack * kRackHosts;
  v1::RunRequest request;
  if (sort == 0) {
    const HostId other = (first + 1 + chance_.Below(kHosts - 1)) % kHosts;
    request.set_probe_src(PortName(fabric(), fabric().FindPort(first, 0)));
    request.set_probe_dst(PortName(fabric(), fabric().FindPort(other, 0)));
  } else {
    request.set_profile(sort <= 2 ? "quick" : "acceptance");
  }
  if (sort == 1) request.set_hosts(HostList(fabric(), {first, first + 1, first + 2}));
  if (sort == 3) request.set_parts(PartName(fabric(), PartIn(rack, Part::Kind::kSwitch)));
  const std::optional<std::string> run = Submit(request);
  if (!run) return;
  ++events_["run by hand"];
  DisturbRun();
  if (sort == 0) return;
  After(Hours(1, 5), [this, id = *run] {
    if (!HasPassed(id) && Retest(id)) DisturbRun();
  });
}

// Runs are short, so chance alone would seldom put a job's start or a restart into one.
void Month::DisturbRun() {
  if (chance_.Happens(0.4)) After(absl::Seconds(chance_.Between(0.1, 6)), [this] { StartJob(); });
  if (chance_.Happens(0.3)) After(absl::Seconds(chance_.Between(0.1, 6)), [this] { Restart(); });
}

// A controller that is away for over half an hour gives its runs up.
void Month::Restart() {
  if (Now() > last_day_ + kDay) return;  // The last sweep must be whole.
  const bool is_orderly = chance_.Happens(0.5);
  if (is_orderly) cluster_.manager->Suspend();
  ++events_[is_orderly ? "controller stopped" : "controller killed"];
  cluster_.Restart(chance_.Happens(0.15) ? absl::Minutes(40)
                                         : absl::Seconds(chance_.Between(1, 60)));
  StayAwake(absl::Seconds(90));
}

// Faults, repairs and holds.

int Month::FreeRack() {
  const int first = chance_.Below(kRacks);
  for (int i = 0; i < kRacks; ++i) {
    if (const int rack = (first + i) % kRacks; !tickets_.contains(rack)) return rack;
  }
  return kNone;
}

// Returns the rack, or kNone. Leaves and uplinks break one at a time, since each needs the others
// to be proved.
int Month::Break(const FaultKind& kind) {
  const auto is_of_switches = [](const auto& entry) {
    return entry.second.kind != nullptr && entry.second.part.kind != Part::Kind::kPort;
  };
  const int rack = FreeRack();
  if (rack == kNone ||
      (kind.part != Part::Kind::kPort && std::ranges::any_of(tickets_, is_of_switches)))
    return kNone;
  const Part part = PartIn(rack, kind.part);
  tickets_[rack] = {.part = part, .kind = &kind};
  oracle_.Break(part);
  UpdateNetwork();
  StayAwake(kTimeToFind);
  return rack;
}

void Month::BreakNowAndThen(const FaultKind& kind) {
  if (Now() > last_ticket_) return;
  const int rack = Break(kind);
  if (rack != kNone) AwaitFinding(rack);
  After(rack == kNone ? Hours(1, 3) : Hours(4 * 24, 8 * 24),
        [this, again = &kind] { BreakNowAndThen(*again); });
}

// Nobody repairs what was not reported, so such a fault is still there at the end.
void Month::AwaitFinding(int rack) {
  if (oracle_.IsReported(tickets_.at(rack).part, cluster_.fabric_health->findings)) {
    After(Hours(1, 10), [this, rack] { Repair(rack); });
  } else {
    After(absl::Hours(1), [this, rack] { AwaitFinding(rack); });
  }
}

// The part is held for the work, unless it is a port of a host that is out of service already.
void Month::Repair(int rack) {
  if (Now() > last_day_) return;
  Ticket& ticket = tickets_.at(rack);
  if (!oracle_.IsReported(ticket.part, cluster_.fabric_health->findings))
    oracle_.Complain(Now(), absl::StrCat(PartName(fabric(), ticket.part), " is still faulty (",
                                         ticket.kind->name, "), and no longer reported"));
  ticket.is_held = !drained_.contains(HostOf(fabric(), ticket.part)) || chance_.Happens(0.5);
  if (ticket.is_held) Hold(rack, kRepairHold);
  oracle_.Repair(ticket.part);
  UpdateNetwork();
  After(absl::Minutes(10), [this, rack] { Prove(rack); });
}

// First beside the jobs, then by a retest, and from then on with the cluster to itself.
void Month::Prove(int rack) {
  Ticket& ticket = tickets_.at(rack);
  const std::string name = PartName(fabric(), ticket.part);
  if (++ticket.proofs > 2) CancelJobs();
  v1::RunRequest request;
  request.set_profile("acceptance");
  request.set_parts(name);
  ticket.last_proof =
      (ticket.proofs == 2 ? Retest(ticket.last_proof) : Submit(request)).value_or("none");
  FinishRuns();
  if (!HasPassed(ticket.last_proof)) {
    if (ticket.is_held) Hold(rack, kRepairHold);
    After(absl::Hours(2), [this, rack] { Prove(rack); });
    return;
  }
  ++events_[absl::StrCat("repaired: ", ticket.kind->name)];
  if (ticket.is_held && chance_.Happens(0.5)) return HoldUntilItExpires(rack, absl::Minutes(30));
  if (ticket.is_held) {
    cluster_.Hold(name, false);
    ++events_["hold released"];
  }
  StayAwake(kTimeToRecover);
  After(kTimeToRecover, [this, rack] { tickets_.erase(rack); });
}

void Month::Hold(int rack, absl::Duration time) {
  v1::HoldRequest request;
  request.set_hosts(PartName(fabric(), tickets_.at(rack).part));
  request.set_seconds(absl::ToDoubleSeconds(time));
  if (const absl::Status held = cluster_.manager->SetHold(request, true).status(); !held.ok())
    throw std::runtime_error(held.ToString());
  StayAwake(kMoment);
}

void Month::HoldUntilItExpires(int rack, absl::Duration time) {
  Hold(rack, time);
  After(time, [this, rack] {
    cluster_.Pass(kMoment);
    const Ticket& ticket = tickets_.at(rack);
    const Part part = ticket.part;
    const bool is_held = part.kind == Part::Kind::kHost
                             ? cluster_.fabric_health->hosts[part.index].held()
                             : cluster_.fabric_health->held.contains(part);
    if (is_held)
      oracle_.Complain(Now(), absl::StrCat(PartName(fabric(), part), " is held beyond its time"));
    ++events_["hold expired"];
    StayAwake(ticket.kind == nullptr ? absl::Seconds(90) : kTimeToRecover);
    After(kTimeToRecover, [this, rack] { tickets_.erase(rack); });
  });
}

void Month::PlanHold() {
  constexpr std::array kHeldKinds = {Part::Kind::kHost, Part::Kind::kPort, Part::Kind::kUplink,
                                     Part::Kind::kSwitch};
  const int rack = FreeRack();
  if (rack == kNone || Now() > last_ticket_) return;
  const Part part = PartIn(rack, kHeldKinds[chance_.Below(kHeldKinds.size())]);
  tickets_[rack] = {.part = part};
  HoldUntilItExpires(rack, Hours(1, 8));
}

// The month.

// A slow uplink shows only while its leaf is idle, so every fourth night is kept free of jobs. So
// is the last.
void Month::PlanNights() {
  for (int night = 0; night <= plan_.days; ++night) {
    const bool is_free = (plan_.days - night) % 4 == 0;
    After(night * kDay + kSweepAt - absl::Minutes(10), [this, is_free] {
      if (!is_free) return;
      CancelJobs();
      reserved_until_ = Now() + absl::Hours(1);
    });
    After(night * kDay + kSweepAt, [this] {
      StayAwake(kMoment);
      DisturbRun();
    });
  }
}

void Month::CountReports() {
  for (const v1::Report& report : cluster_.reports) {
    if (report.state() != "finished") continue;
    const auto count = [&](const char* event, bool happened) {
      events_[event] += happened ? 1 : 0;
    };
    const auto skips = [&](const char* sign) {
      return std::ranges::any_of(report.hosts().skipped(), [&](const auto& skipped) {
        return absl::StrContains(skipped.reason(), sign);
      });
    };
    const bool has_measured = report.coverage().ports().measured() > 0;
    count("sweep", has_measured && report.has_sweep());
    count("epilog check", has_measured && report.profile() == "epilog");
    count("retest", has_measured && report.has_retest_of());
    count("run on parts", has_measured && !report.parts().empty());
    count("job seen by its queue pairs", skips("holds queue pairs"));
    count("job seen by busy_command", skips("by busy_command"));
    count("job began during a run", skips("left during the run; busy"));
    count("run carried on", std::ranges::any_of(report.notes(), [](const std::string& note) {
            return absl::StrContains(note, "was carried on");
          }));
  }
}

MonthOutcome Month::Simulate() {
  StayAwake(absl::Minutes(2));
  PlanNights();
  Repeat(0.5, 5.5, &Month::StartJob);
  Repeat(6, 30, &Month::RunByHand);
  Repeat(12, 72, &Month::Restart);
  Repeat(24, 72, &Month::PlanHold);
  for (const FaultKind& kind : kFaultKinds)
    After(Hours(3, 4 * 24), [this, first = &kind] { BreakNowAndThen(*first); });
  // So that the end has faults to compare, which no operator's run has met.
  for (const FaultKind* kind : {&kSlowUplink, &kSlowPort, &kLossyPort, &kDimPort})
    After(last_day_ - began_ + Hours(8, 20), [this, kind] { Break(*kind); });

  const absl::Time end = last_day_ + kDay + kSweepAt + absl::Minutes(30);
  while (!agenda_.empty() && agenda_.begin()->first < end) {
    auto next = agenda_.extract(agenda_.begin());
    PassUntil(next.key());
    next.mapped()();
  }
  PassUntil(end);
  FinishRuns();
  cluster_.Pass(kTimeToRecover);
  oracle_.Compare(cluster_.fabric_health->findings, Now());

  CountReports();
  events_["load beside a job"] = oracle_.loads_beside_jobs();
  events_["fault at the end"] = static_cast<int>(oracle_.faults().size());
  return {.problems = oracle_.problems(), .events = events_};
}

}  // namespace

MonthOutcome SimulateMonth(const MonthPlan& plan) { return Month(plan).Simulate(); }

}  // namespace railcheck
