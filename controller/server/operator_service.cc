#include "controller/server/operator_service.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/grpc_status.h"
#include "common/status_macros.h"
#include "controller/model/profile_names.h"
#include "controller/ops/explanation.h"
#include "controller/ops/optics_ranking.h"
#include "controller/report/details.h"
#include "controller/report/history.h"
#include "controller/report/measurements_csv.h"
#include "controller/results/comparison.h"
#include "controller/results/stored_run.h"
#include "controller/server/caller.h"
#include "controller/store/run_chain.h"
#include "controller/topology/export.h"
#include "controller/topology/part_names.h"
#include "railcheck/v1/operator.grpc.pb.h"

// Every call begins with this.
#define REFUSE_UNLESS(permission)                                                             \
  if (const absl::Status allowed = Caller(fabric_, tls_, *context).permission; !allowed.ok()) \
  return ToGrpc(allowed)

namespace railcheck {

namespace {

// A watcher hears of a busy run no more often than the first, and of a quiet one no less often
// than the second.
constexpr absl::Duration kShortestSilence = absl::Milliseconds(100);
constexpr absl::Duration kLongestSilence = absl::Seconds(1);

template <typename Message>
grpc::Status Answer(absl::StatusOr<Message> result, Message* answer) {
  if (!result.ok()) return ToGrpc(result.status());
  *answer = *std::move(result);
  return grpc::Status::OK;
}

class OperatorService : public v1::OperatorService::Service {
 public:
  OperatorService(const Fabric& fabric, Store& store, EventLoop& loop,
                  const StatusSnapshot& snapshot, bool tls)
      : fabric_(fabric), store_(store), loop_(loop), snapshot_(snapshot), tls_(tls) {}

  grpc::Status StartRun(grpc::ServerContext* context, const v1::RunRequest* request,
                        v1::RunSummary* summary) override {
    REFUSE_UNLESS(MayStart(*request));
    return Answer(loop_.Submit(*request), summary);
  }

  grpc::Status WatchRun(grpc::ServerContext* context, const v1::RunName* name,
                        grpc::ServerWriter<v1::RunProgress>* writer) override {
    REFUSE_UNLESS(May(Caller::Right::kFollowRun));
    absl::StatusOr<v1::Report> report = LoadReportInProgress(name->run());
    if (!report.ok()) return ToGrpc(report.status());
    const std::string id = report->run();
    if (report->profile() != kEpilog) {
      REFUSE_UNLESS(May(Caller::Right::kRead));
    }
    uint64_t seen = 0;
    while (const auto progress = snapshot_.AwaitProgress(id, seen, kLongestSilence)) {
      if (context->IsCancelled() || !writer->Write(*progress)) return grpc::Status::CANCELLED;
      if (progress->has_report()) return grpc::Status::OK;
      absl::SleepFor(kShortestSilence);
    }
    report = LoadReport(id);
    if (!report.ok()) return ToGrpc(report.status());
    v1::RunProgress last;
    last.set_run(id);
    last.set_activity(report->state());
    last.set_share_done(1);
    last.set_faults(SummaryOf(*report).failures());
    *last.mutable_report() = *std::move(report);
    writer->Write(last);
    return grpc::Status::OK;
  }

  grpc::Status CancelRun(grpc::ServerContext* context, const v1::RunName* name,
                         v1::RunSummary* summary) override {
    REFUSE_UNLESS(May(Caller::Right::kOperate));
    const absl::StatusOr<v1::Report> report = LoadReportInProgress(name->run());
    return report.ok() ? Answer(loop_.Cancel(report->run()), summary) : ToGrpc(report.status());
  }

  grpc::Status GetReport(grpc::ServerContext* context, const v1::RunName* name,
                         v1::Report* report) override {
    REFUSE_UNLESS(May(Caller::Right::kRead));
    return Answer(LoadReport(name->run()), report);
  }

  grpc::Status GetMeasurements(grpc::ServerContext* context, const v1::RunName* name,
                               grpc::ServerWriter<v1::CsvChunk>* writer) override {
    REFUSE_UNLESS(May(Caller::Right::kRead));
    const absl::StatusOr<RunNumber> run = store_.FindRun(name->run());
    if (!run.ok()) return ToGrpc(run.status());
    return ToGrpc(WriteMeasurements(store_, *run, [&](const std::string& text) {
      v1::CsvChunk chunk;
      chunk.set_text(text);
      return writer->Write(chunk) ? absl::OkStatus() : absl::CancelledError("the reader went away");
    }));
  }

  grpc::Status ListRuns(grpc::ServerContext* context, const v1::ListRunsRequest* request,
                        v1::RunList* list) override {
    REFUSE_UNLESS(May(Caller::Right::kRead));
    auto runs = store_.ListRuns(request->limit());
    if (!runs.ok()) return ToGrpc(runs.status());
    for (v1::RunSummary& run : *runs) *list->add_runs() = std::move(run);
    return grpc::Status::OK;
  }

  grpc::Status GetStatus(grpc::ServerContext* context, const v1::StatusRequest* /*request*/,
                         v1::ControllerStatus* status) override {
    REFUSE_UNLESS(May(Caller::Right::kRead));
    *status = snapshot_.Status();
    return grpc::Status::OK;
  }

  grpc::Status Discover(grpc::ServerContext* context, const v1::DiscoverRequest* request,
                        grpc::ServerWriter<v1::DiscoveryProgress>* writer) override {
    REFUSE_UNLESS(May(Caller::Right::kOperate));
    const std::shared_ptr<DiscoveryWatch> watch = loop_.Discover(*request);
    for (v1::DiscoveryProgress progress; !context->IsCancelled();
         absl::SleepFor(kShortestSilence)) {
      absl::ReleasableMutexLock lock(&watch->mutex);
      if (watch->result && !watch->result->ok()) return ToGrpc(watch->result->status());
      if (watch->result) *progress.mutable_result() = **watch->result;
      if (!watch->result && watch->activity == progress.activity()) continue;
      progress.set_activity(watch->activity);
      lock.Release();
      if (!writer->Write(progress)) break;
      if (progress.has_result()) return grpc::Status::OK;
    }
    loop_.CancelDiscovery(watch);
    return grpc::Status::CANCELLED;
  }

  grpc::Status GetTopology(grpc::ServerContext* context, const v1::TopologyRequest* request,
                           v1::TopologyFile* file) override {
    REFUSE_UNLESS(May(Caller::Right::kRead));
    return Answer(MakeTopology(*request), file);
  }

  grpc::Status GetDetails(grpc::ServerContext* context, const v1::RunName* name,
                          v1::ReportDetails* details) override {
    REFUSE_UNLESS(May(Caller::Right::kRead));
    return Answer(BuildDetails(store_, name->run()), details);
  }

  grpc::Status SetBaseline(grpc::ServerContext* context, const v1::RunName* name,
                           v1::RunSummary* summary) override {
    REFUSE_UNLESS(May(Caller::Right::kOperate));
    return Answer(MakeBaseline(name->run()), summary);
  }

  grpc::Status CompareRuns(grpc::ServerContext* context, const v1::CompareRequest* request,
                           v1::RunDiff* diff) override {
    REFUSE_UNLESS(May(Caller::Right::kRead));
    return Answer(railcheck::CompareRuns(store_, request->before(), request->after()), diff);
  }

  grpc::Status GetHistory(grpc::ServerContext* context, const v1::HistoryRequest* request,
                          v1::PartHistory* history) override {
    REFUSE_UNLESS(May(Caller::Right::kRead));
    return Answer(HistoryOf(store_, request->part(),
                            request->limit() == 0 ? kRunsInHistory
                                                  : static_cast<int>(std::min<uint32_t>(
                                                        request->limit(), INT32_MAX))),
                  history);
  }

  grpc::Status Hold(grpc::ServerContext* context, const v1::HoldRequest* request,
                    v1::HostMarks* held) override {
    REFUSE_UNLESS(May(Caller::Right::kOperate));
    return Answer(loop_.SetHold(*request, /*held=*/true), held);
  }

  grpc::Status Release(grpc::ServerContext* context, const v1::HoldRequest* request,
                       v1::HostMarks* held) override {
    REFUSE_UNLESS(May(Caller::Right::kOperate));
    return Answer(loop_.SetHold(*request, /*held=*/false), held);
  }

  grpc::Status GetHealth(grpc::ServerContext* context, const v1::HealthRequest* request,
                         v1::HostHealth* health) override {
    REFUSE_UNLESS(May(Caller::Right::kAskHealth));
    const HostId host = fabric_.MatchHost(request->host());
    if (host == kNone) return ToGrpc(NoSuchHost(fabric_, request->host()));
    *health = snapshot_.fabric_health()->hosts[host];
    return grpc::Status::OK;
  }

  grpc::Status ListFindings(grpc::ServerContext* context, const v1::StatusRequest* /*request*/,
                            v1::OpenFindings* findings) override {
    REFUSE_UNLESS(May(Caller::Right::kRead));
    *findings = snapshot_.fabric_health()->findings;
    return grpc::Status::OK;
  }

  grpc::Status Explain(grpc::ServerContext* context, const v1::ExplainRequest* request,
                       v1::Explanation* explanation) override {
    REFUSE_UNLESS(May(Caller::Right::kRead));
    return Answer(ExplainHosts(fabric_, *snapshot_.fabric_health(), snapshot_.watch().get(),
                               snapshot_.counter_periods(), *request, absl::Now()),
                  explanation);
  }

  grpc::Status ListOptics(grpc::ServerContext* context, const v1::StatusRequest* /*request*/,
                          v1::OpticsList* optics) override {
    REFUSE_UNLESS(May(Caller::Right::kRead));
    return Answer(RankOptics(fabric_, store_, snapshot_.watch().get()), optics);
  }

  grpc::Status Backup(grpc::ServerContext* context, const v1::StatusRequest* /*request*/,
                      grpc::ServerWriter<v1::FileChunk>* writer) override {
    REFUSE_UNLESS(May(Caller::Right::kOperate));
    return ToGrpc(store_.Backup([&](const std::string& data) {
      v1::FileChunk chunk;
      chunk.set_data(data);
      return writer->Write(chunk) ? absl::OkStatus() : absl::CancelledError("the reader went away");
    }));
  }

 private:
  absl::StatusOr<v1::RunSummary> MakeBaseline(const std::string& name) {
    ASSIGN_OR_RETURN(const RunNumber run, store_.FindRun(name));
    ASSIGN_OR_RETURN(const v1::Report report, store_.LoadReport(run));
    RETURN_IF_ERROR(CheckWhole(report));
    if (report.state() != kFinished)
      return absl::FailedPreconditionError(
          absl::StrCat("run ", report.run(), " is ", report.state(),
                       "; a baseline must be a run that finished"));
    RETURN_IF_ERROR(store_.SetBaseline(run));
    return SummaryOf(report);
  }

  absl::StatusOr<v1::TopologyFile> MakeTopology(const v1::TopologyRequest& request) {
    ASSIGN_OR_RETURN(const RunNumber run, store_.FindRun(request.run()));
    ASSIGN_OR_RETURN(const v1::Report report, store_.LoadReport(run));
    RETURN_IF_ERROR(CheckWhole(report));
    ASSIGN_OR_RETURN(const v1::RunRecord record, store_.LoadRecord(run));
    v1::TopologyFile file;
    ASSIGN_OR_RETURN(*file.mutable_text(), TopologyOfRun(record, report, request.format()));
    return file;
  }

  absl::StatusOr<v1::Report> LoadReport(const std::string& name) {
    ASSIGN_OR_RETURN(const RunNumber run, store_.FindRun(name));
    return store_.LoadReport(run);
  }

  absl::StatusOr<v1::Report> LoadReportInProgress(const std::string& name) {
    ASSIGN_OR_RETURN(const RunNumber run, store_.FindRunInProgress(name));
    return store_.LoadReport(run);
  }

  const Fabric& fabric_;
  Store& store_;
  EventLoop& loop_;
  const StatusSnapshot& snapshot_;
  const bool tls_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeOperatorService(const Fabric& fabric, Store& store,
                                                   EventLoop& loop, const StatusSnapshot& snapshot,
                                                   bool tls) {
  return std::make_unique<OperatorService>(fabric, store, loop, snapshot, tls);
}

}  // namespace railcheck
