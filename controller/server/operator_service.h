#ifndef RAILCHECK_CONTROLLER_SERVER_OPERATOR_SERVICE_H_
#define RAILCHECK_CONTROLLER_SERVER_OPERATOR_SERVICE_H_

#include "controller/server/event_loop.h"
#include "controller/server/status_snapshot.h"
#include "controller/store/store.h"
#include "railcheck/v1/operator.grpc.pb.h"

namespace railcheck {

// Answers the railcheck command. operator.proto says what each call does.
class OperatorService : public v1::OperatorService::Service {
 public:
  OperatorService(const Fabric& fabric, Store& store, EventLoop& loop,
                  const StatusSnapshot& snapshot, bool tls)
      : fabric_(fabric), store_(store), loop_(loop), snapshot_(snapshot), tls_(tls) {}

  grpc::Status StartRun(grpc::ServerContext* context, const v1::RunRequest* request,
                        v1::RunSummary* summary) override;
  grpc::Status WatchRun(grpc::ServerContext* context, const v1::RunName* name,
                        grpc::ServerWriter<v1::RunProgress>* writer) override;
  grpc::Status CancelRun(grpc::ServerContext* context, const v1::RunName* name,
                         v1::RunSummary* summary) override;
  grpc::Status GetReport(grpc::ServerContext* context, const v1::RunName* name,
                         v1::Report* report) override;
  grpc::Status GetMeasurements(grpc::ServerContext* context, const v1::RunName* name,
                               grpc::ServerWriter<v1::CsvChunk>* writer) override;
  grpc::Status ListRuns(grpc::ServerContext* context, const v1::ListRunsRequest* request,
                        v1::RunList* list) override;
  grpc::Status GetStatus(grpc::ServerContext* context, const v1::StatusRequest* request,
                         v1::ControllerStatus* status) override;
  grpc::Status Discover(grpc::ServerContext* context, const v1::DiscoverRequest* request,
                        grpc::ServerWriter<v1::DiscoveryProgress>* writer) override;
  grpc::Status GetTopology(grpc::ServerContext* context, const v1::TopologyRequest* request,
                           v1::TopologyFile* file) override;
  grpc::Status GetDetails(grpc::ServerContext* context, const v1::RunName* name,
                          v1::ReportDetails* details) override;
  grpc::Status SetBaseline(grpc::ServerContext* context, const v1::RunName* name,
                           v1::RunSummary* summary) override;
  grpc::Status CompareRuns(grpc::ServerContext* context, const v1::CompareRequest* request,
                           v1::RunDiff* diff) override;
  grpc::Status GetHistory(grpc::ServerContext* context, const v1::HistoryRequest* request,
                          v1::PartHistory* history) override;
  grpc::Status Hold(grpc::ServerContext* context, const v1::HoldRequest* request,
                    v1::HostMarks* held) override;
  grpc::Status Release(grpc::ServerContext* context, const v1::HoldRequest* request,
                       v1::HostMarks* held) override;
  grpc::Status GetHealth(grpc::ServerContext* context, const v1::HealthRequest* request,
                         v1::HostHealth* health) override;
  grpc::Status ListFindings(grpc::ServerContext* context, const v1::StatusRequest* request,
                            v1::OpenFindings* findings) override;
  grpc::Status Backup(grpc::ServerContext* context, const v1::StatusRequest* request,
                      grpc::ServerWriter<v1::FileChunk>* writer) override;

 private:
  absl::StatusOr<v1::Report> LoadReport(const std::string& name);
  absl::StatusOr<v1::RunSummary> MakeBaseline(const std::string& name);
  absl::StatusOr<v1::TopologyFile> MakeTopology(const v1::TopologyRequest& request);

  const Fabric& fabric_;
  Store& store_;
  EventLoop& loop_;
  const StatusSnapshot& snapshot_;
  const bool tls_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_OPERATOR_SERVICE_H_
