#ifndef RAILCHECK_CLI_CLIENT_H_
#define RAILCHECK_CLI_CLIENT_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/arguments.h"
#include "controller/report/measurements_csv.h"
#include "railcheck/v1/operator.pb.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace railcheck {

// The controller's OperatorService, with deadlines and with errors in plain words. Thread-safe.
class Client {
 public:
  static absl::StatusOr<Client> Dial(const Arguments& arguments);

  // Returns when the controller listens, or the time is up. Gives the seconds that are left.
  double AwaitController(absl::Duration patience) const;

  absl::StatusOr<v1::RunSummary> StartRun(const v1::RunRequest& request) const;
  // Follows the run to its end.
  absl::StatusOr<v1::Report> Watch(const std::string& run,
                                   const std::function<void(const v1::RunProgress&)>& on_progress,
                                   absl::Duration patience = absl::InfiniteDuration()) const;
  absl::StatusOr<v1::RunSummary> Cancel(const std::string& run) const;
  absl::StatusOr<v1::Report> GetReport(const std::string& run) const;
  absl::Status GetMeasurements(const std::string& run, const TextSink& sink) const;
  absl::StatusOr<v1::RunList> ListRuns(uint32_t limit) const;
  absl::StatusOr<v1::ControllerStatus> GetStatus() const;
  // Follows the discovery to its end.
  absl::StatusOr<v1::Discovered> Discover(
      const v1::DiscoverRequest& request,
      const std::function<void(const std::string&)>& on_activity) const;
  absl::StatusOr<v1::TopologyFile> GetTopology(const v1::TopologyRequest& request) const;
  absl::StatusOr<v1::ReportDetails> GetDetails(const std::string& run) const;
  absl::StatusOr<v1::RunSummary> SetBaseline(const std::string& run) const;
  absl::StatusOr<v1::RunDiff> Compare(const std::string& before, const std::string& after) const;
  absl::StatusOr<v1::PartHistory> GetHistory(const std::string& part, uint32_t limit) const;
  absl::StatusOr<v1::HostMarks> SetHold(const v1::HoldRequest& request, bool held) const;
  absl::StatusOr<v1::OpenFindings> ListFindings() const;
  absl::StatusOr<v1::Explanation> GetExplanation(const v1::ExplainRequest& request) const;
  absl::StatusOr<v1::OpticsList> ListOptics() const;
  absl::Status Backup(const TextSink& sink) const;
  // Gives up within a second.
  absl::StatusOr<v1::HostHealth> GetHealth(const std::string& host) const;
  // Runs the epilog check, and follows it to its end, for up to five minutes.
  absl::StatusOr<v1::Report> CheckAfterJob(const std::string& host) const;

 private:
  Client(std::shared_ptr<grpc::Channel> channel, std::string address)
      : channel_(std::move(channel)), address_(std::move(address)) {}

  template <typename Answer, typename Method, typename Question>
  absl::StatusOr<Answer> Call(Method method, const Question& question,
                              absl::Duration patience = absl::Seconds(30)) const;
  template <typename Chunk, typename Method, typename Question>
  absl::Status Download(Method method, const Question& question,
                        const std::string& (Chunk::*bytes)() const, const TextSink& sink) const;
  absl::Status Explain(const grpc::Status& status) const;

  std::shared_ptr<grpc::Channel> channel_;
  std::string address_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CLI_CLIENT_H_
