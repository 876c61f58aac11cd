#include "cli/client.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/grpc_status.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/transport.h"
#include "controller/model/profile_names.h"
#include "railcheck/v1/operator.grpc.pb.h"

namespace railcheck {

namespace {

using Stub = v1::OperatorService::Stub;

constexpr absl::Duration kReadingPatience =
    absl::Minutes(10);  // For calls that go through stored runs.
constexpr absl::Duration kHealthPatience = absl::Milliseconds(900);
constexpr absl::Duration kEpilogStartPatience = absl::Seconds(15);
// A good host takes under five seconds, and a bad one under twenty. But giving up releases the
// host, and the check may wait 35 s for a new agent's LLDP, for `busy_command`, or behind another
// check.
constexpr absl::Duration kEpilogPatience = absl::Minutes(5);

v1::RunName Named(const std::string& run) {
  v1::RunName name;
  name.set_run(Printable(run));
  return name;
}

}  // namespace

absl::StatusOr<Client> Client::Dial(const Arguments& arguments) {
  ASSIGN_OR_RETURN(std::shared_ptr<grpc::Channel> channel,
                   DialController(arguments.controller, arguments.transport));
  return Client(std::move(channel), arguments.controller);
}

template <typename Answer, typename Method, typename Question>
absl::StatusOr<Answer> Client::Call(Method method, const Question& question,
                                    absl::Duration patience) const {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + patience));
  Answer answer;
  RETURN_IF_ERROR(Explain((Stub(channel_).*method)(&context, question, &answer)));
  return answer;
}

absl::Status Client::Explain(const grpc::Status& status) const {
  const grpc::StatusCode code = status.error_code();
  // gRPC ends a call so when its server shuts down, as at a reload.
  if (code == grpc::StatusCode::CANCELLED)
    return absl::UnavailableError(absl::StrCat(
        "the controller at ", address_, " stopped or reloaded before it had answered; try again"));
  if (code != grpc::StatusCode::UNAVAILABLE && code != grpc::StatusCode::DEADLINE_EXCEEDED &&
      code != grpc::StatusCode::UNIMPLEMENTED)
    return FromGrpc(status);
  return absl::UnavailableError(
      absl::StrCat("no controller answers at ", address_, " (", Printable(status.error_message()),
                   "); start railcheck-controller, or check --controller "
                   "and that both sides use --tls-dir, with one authority, or neither"));
}

double Client::AwaitController(absl::Duration patience) const {
  const absl::Time deadline = absl::Now() + patience;
  channel_->WaitForConnected(absl::ToChronoTime(deadline));
  return std::max(0.0, absl::ToDoubleSeconds(deadline - absl::Now()));
}

absl::StatusOr<v1::RunSummary> Client::StartRun(const v1::RunRequest& request) const {
  return Call<v1::RunSummary>(&Stub::StartRun, request);
}

absl::StatusOr<v1::Report> Client::Watch(
    const std::string& run, const std::function<void(const v1::RunProgress&)>& on_progress,
    absl::Duration patience) const {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + patience));
  Stub stub(channel_);
  const auto reader = stub.WatchRun(&context, Named(run));
  v1::RunProgress progress;
  while (reader->Read(&progress) && !progress.has_report()) on_progress(progress);
  const grpc::Status status = reader->Finish();
  if (progress.has_report()) return std::move(*progress.mutable_report());
  if (status.error_code() == grpc::StatusCode::NOT_FOUND ||
      status.error_code() == grpc::StatusCode::PERMISSION_DENIED)
    return absl::AbortedError(
        absl::StrCat("cannot follow run ", run, ": ", status.error_message()));
  if (status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED)
    return absl::DeadlineExceededError(absl::StrCat("run ", run, " has not ended after ",
                                                    absl::FormatDuration(patience),
                                                    "; see `railcheck show ", run, "`"));
  return absl::UnavailableError(
      absl::StrCat("lost the controller at ", address_, " during run ", run, " (",
                   Printable(status.error_message()),
                   "); what was measured is stored, and the run may go on: see `railcheck show ",
                   run, "` once it is back"));
}

absl::StatusOr<v1::RunSummary> Client::Cancel(const std::string& run) const {
  return Call<v1::RunSummary>(&Stub::CancelRun, Named(run));
}

absl::StatusOr<v1::Report> Client::GetReport(const std::string& run) const {
  return Call<v1::Report>(&Stub::GetReport, Named(run));
}

template <typename Chunk, typename Method, typename Question>
absl::Status Client::Download(Method method, const Question& question,
                              const std::string& (Chunk::*bytes)() const,
                              const TextSink& sink) const {
  grpc::ClientContext context;
  Stub stub(channel_);
  const auto reader = (stub.*method)(&context, question);
  absl::Status written;
  for (Chunk chunk; written.ok() && reader->Read(&chunk);) written = sink((chunk.*bytes)());
  if (!written.ok()) context.TryCancel();
  written.Update(Explain(reader->Finish()));
  return written;
}

absl::Status Client::GetMeasurements(const std::string& run, const TextSink& sink) const {
  return Download(&Stub::GetMeasurements, Named(run), &v1::CsvChunk::text, sink);
}

absl::Status Client::Backup(const TextSink& sink) const {
  return Download(&Stub::Backup, v1::StatusRequest(), &v1::FileChunk::data, sink);
}

absl::StatusOr<v1::RunList> Client::ListRuns(uint32_t limit) const {
  v1::ListRunsRequest request;
  request.set_limit(limit);
  return Call<v1::RunList>(&Stub::ListRuns, request);
}

absl::StatusOr<v1::ControllerStatus> Client::GetStatus() const {
  return Call<v1::ControllerStatus>(&Stub::GetStatus, v1::StatusRequest());
}

absl::StatusOr<v1::Discovered> Client::Discover(
    const v1::DiscoverRequest& request,
    const std::function<void(const std::string&)>& on_activity) const {
  grpc::ClientContext context;
  Stub stub(channel_);
  const auto reader = stub.Discover(&context, request);
  v1::DiscoveryProgress progress;
  while (reader->Read(&progress) && !progress.has_result()) on_activity(progress.activity());
  const grpc::Status status = reader->Finish();
  if (progress.has_result()) return std::move(*progress.mutable_result());
  RETURN_IF_ERROR(Explain(status));
  return absl::InternalError("the controller ended the discovery without a result");
}

absl::StatusOr<v1::ReportDetails> Client::GetDetails(const std::string& run) const {
  return Call<v1::ReportDetails>(&Stub::GetDetails, Named(run), kReadingPatience);
}

absl::StatusOr<v1::RunSummary> Client::SetBaseline(const std::string& run) const {
  return Call<v1::RunSummary>(&Stub::SetBaseline, Named(run));
}

absl::StatusOr<v1::RunDiff> Client::Compare(const std::string& before,
                                            const std::string& after) const {
  v1::CompareRequest request;
  request.set_before(Printable(before));
  request.set_after(Printable(after));
  return Call<v1::RunDiff>(&Stub::CompareRuns, request, kReadingPatience);
}

absl::StatusOr<v1::PartHistory> Client::GetHistory(const std::string& part, uint32_t limit) const {
  v1::HistoryRequest request;
  request.set_part(Printable(part));
  request.set_limit(limit);
  return Call<v1::PartHistory>(&Stub::GetHistory, request, kReadingPatience);
}

absl::StatusOr<v1::HostMarks> Client::SetHold(const v1::HoldRequest& request, bool held) const {
  return Call<v1::HostMarks>(held ? &Stub::Hold : &Stub::Release, request);
}

absl::StatusOr<v1::OpenFindings> Client::ListFindings() const {
  return Call<v1::OpenFindings>(&Stub::ListFindings, v1::StatusRequest());
}

absl::StatusOr<v1::Explanation> Client::GetExplanation(const v1::ExplainRequest& request) const {
  return Call<v1::Explanation>(&Stub::Explain, request);
}

absl::StatusOr<v1::OpticsList> Client::ListOptics() const {
  return Call<v1::OpticsList>(&Stub::ListOptics, v1::StatusRequest(), kReadingPatience);
}

absl::StatusOr<v1::HostHealth> Client::GetHealth(const std::string& host) const {
  v1::HealthRequest request;
  request.set_host(Printable(host));
  return Call<v1::HostHealth>(&Stub::GetHealth, request, kHealthPatience);
}

absl::StatusOr<v1::Report> Client::CheckAfterJob(const std::string& host) const {
  v1::RunRequest request;
  request.set_profile(kEpilog);
  request.set_hosts(host);
  request.set_epilog(true);
  request.set_wait_for_agents_seconds(0);
  ASSIGN_OR_RETURN(const v1::RunSummary run,
                   Call<v1::RunSummary>(&Stub::StartRun, request, kEpilogStartPatience));
  return Watch(
      run.run(), [](const v1::RunProgress&) {}, kEpilogPatience);
}

absl::StatusOr<v1::TopologyFile> Client::GetTopology(const v1::TopologyRequest& request) const {
  return Call<v1::TopologyFile>(&Stub::GetTopology, request);
}

}  // namespace railcheck
