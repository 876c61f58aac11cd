#ifndef RAILCHECK_CONTROLLER_STORE_STORE_H_
#define RAILCHECK_CONTROLLER_STORE_STORE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "controller/model/measurement.h"
#include "controller/results/stored_run.h"
#include "controller/store/latest_run.h"
#include "controller/store/sqlite.h"
#include "railcheck/v1/report.pb.h"
#include "railcheck/v1/store.pb.h"

namespace railcheck {

inline bool HasEnded(const v1::RunSummary& run) {
  return run.state() != kQueued && run.state() != kRunning;
}

// Every run, with its rounds and its report. A call that returns OK is on disk. Thread-safe.
class Store {
 public:
  struct PortResult {
    v1::PortSummary summary;
    int64_t ended = 0;  // Unix time.
  };
  struct UplinkResult {
    v1::UplinkSummary summary;
    int64_t ended = 0;
  };
  struct ListedRun {
    RunNumber number = 0;
    v1::RunSummary summary;
  };

  // Keeps the folder to itself while it is open. Runs that an earlier controller left unfinished
  // become "interrupted", unless they have a resumption.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& folder);
  static absl::StatusOr<std::unique_ptr<Store>> OpenTemporary();

  // A resumption is kept until the run's last report.
  absl::StatusOr<RunNumber> AddRun(const v1::Report& report,
                                   const v1::Resumption* resumption = nullptr);
  absl::Status SaveResumption(RunNumber run, const v1::Resumption& resumption);
  absl::StatusOr<std::map<RunNumber, v1::Resumption>> Resumptions();
  // Ends a run that cannot be carried on. It keeps its last report, and the faults in that count.
  absl::Status Interrupt(RunNumber run, const std::string& reason);
  absl::Status SaveRecord(RunNumber run, const v1::RunRecord& record);
  absl::Status Append(RunNumber run, const v1::JournalEntry& entry);
  absl::Status SaveReport(RunNumber run, const v1::Report& report);
  // Also makes the report's ports the latest results. If that fails, the report is served from
  // memory until Recover has stored it.
  absl::Status SaveLastReport(RunNumber run, const v1::Report& report, int64_t ended);

  // Why the disk cannot be written, or that the database is damaged.
  absl::Status Problem();
  // Tries the disk again.
  void Recover();

  // `name` is a run's id, "baseline", or "latest" (see LatestRun). Fails with NotFound.
  absl::StatusOr<RunNumber> FindRun(const std::string& name);
  // The same, to cancel or watch: "latest" is then the newest run that has not ended, if any.
  absl::StatusOr<RunNumber> FindRunInProgress(const std::string& name);
  absl::StatusOr<LatestRun::Choice> ChooseLatest() { return latest_.Choose(); }
  absl::Status SetBaseline(RunNumber run);
  // Newest first. A limit of 0 is none.
  absl::StatusOr<std::vector<v1::RunSummary>> ListRuns(int64_t limit);
  absl::StatusOr<v1::Report> LoadReport(RunNumber run);
  absl::StatusOr<v1::RunRecord> LoadRecord(RunNumber run);
  // Each reads one at a time, and calls `visit` without holding the store.
  absl::Status ForEachEntry(RunNumber run,
                            const std::function<absl::Status(const v1::JournalEntry&)>& visit);
  absl::Status ForEachRound(RunNumber run, const v1::RunRecord& record,
                            const std::function<absl::Status(const RoundResult&)>& visit);
  // For each port, what the last run that included it found.
  absl::StatusOr<std::vector<PortResult>> LatestPorts();
  absl::StatusOr<std::vector<UplinkResult>> LatestUplinks();

  // The newest run that finished, and all after it, the oldest first.
  absl::StatusOr<std::vector<ListedRun>> RunsFromLastFinished();
  // Both give the oldest first. The second gives those that are neither thinned nor kept for good.
  absl::StatusOr<std::vector<ListedRun>> RunsAfter(RunNumber run);
  absl::StatusOr<std::vector<ListedRun>> RunsKeptForNow();
  absl::Status KeepForGood(RunNumber run);
  // Drops the run's record and journal, and replaces its report. Later runs reuse the space.
  absl::Status Prune(RunNumber run, const v1::Report& report);
  absl::StatusOr<int64_t> BytesInUse();
  // Gives the bytes of a consistent copy, which lies beside the database meanwhile.
  absl::Status Backup(const std::function<absl::Status(const std::string&)>& sink);

  // The messages of upkeep.proto, each under a name. Loading one that was never saved changes
  // nothing.
  absl::Status SaveState(const char* name, const google::protobuf::MessageLite& value);
  absl::Status LoadState(const char* name, google::protobuf::MessageLite& value);

 private:
  explicit Store(Database database) : database_(std::move(database)) {}

  static absl::StatusOr<std::unique_ptr<Store>> OpenFile(const std::string& path);
  absl::Status MarkInterrupted();
  // The query gives each row's `summary`, and then its `integer`.
  template <typename T>
  absl::StatusOr<std::vector<T>> List(int64_t T::*integer, const char* query,
                                      Database::Values values = {});
  template <typename Entry>
  absl::Status ReadJournal(RunNumber run, const std::function<absl::Status(const Entry&)>& visit);
  absl::Status WriteReport(RunNumber run, const v1::Report& report);
  absl::Status WriteResumption(RunNumber run, const v1::Resumption& resumption);
  absl::Status WriteLastReport(RunNumber run, const v1::Report& report, int64_t ended);

  std::mutex mutex_;
  Database database_;
  std::map<RunNumber, std::pair<v1::Report, int64_t>> unsaved_;  // With when they ended.
  std::mutex backup_mutex_;
  LatestRun latest_{*this};  // It calls the store, so `mutex_` must be free.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_STORE_H_
