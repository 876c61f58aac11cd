#include "controller/store/store.h"

#include <google/protobuf/unknown_field_set.h>

#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/timestamp.h"
#include "controller/store/packing.h"
#include "controller/store/schema.h"
#include "controller/store/state_folder.h"

namespace railcheck {
namespace {

using Blob = Database::Blob;
using Row = Database::Row;

constexpr char kLatestName[] = "latest";

absl::Status Parse(absl::string_view bytes, google::protobuf::MessageLite& message) {
  if (message.ParseFromArray(bytes.data(), bytes.size())) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("a stored ", message.GetTypeName(),
                                          " is damaged; restore the state folder from a backup"));
}

Database::RowReader Into(google::protobuf::MessageLite& message) {
  return [&message](const Row& row) { return Parse(row.Bytes(0), message); };
}

// Taken out of the bytes, since a copy of a large report is five times their size.
std::string WithoutFindings(const v1::Report& report) {
  std::string bytes = report.SerializeAsString();
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(bytes);
  fields.DeleteByNumber(v1::Report::kFindingsFieldNumber);
  fields.SerializeToString(&bytes);
  return bytes;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& folder) {
  RETURN_IF_ERROR(PrepareStateFolder(folder));
  return OpenFile(folder + "/railcheck.db");
}

absl::StatusOr<std::unique_ptr<Store>> Store::OpenTemporary() { return OpenFile(""); }

absl::StatusOr<std::unique_ptr<Store>> Store::OpenFile(const std::string& path) {
  ASSIGN_OR_RETURN(Database database, OpenWithSchema(path));
  std::unique_ptr<Store> store(new Store(std::move(database)));
  RETURN_IF_ERROR(store->MarkInterrupted());
  return store;
}

absl::Status Store::MarkInterrupted() {
  std::vector<RunNumber> runs;
  RETURN_IF_ERROR(
      database_.Run("SELECT number FROM runs WHERE state IN (?, ?) AND number NOT IN (SELECT run "
                    "FROM resumptions)",
                    {kQueued, kRunning}, [&](const Row& row) {
                      runs.push_back(row.Integer(0));
                      return absl::OkStatus();
                    }));
  for (const RunNumber run : runs)
    RETURN_IF_ERROR(Interrupt(run, "the controller stopped during the run; run it again"));
  return absl::OkStatus();
}

absl::Status Store::Interrupt(RunNumber run, const std::string& reason) {
  ASSIGN_OR_RETURN(v1::Report report, LoadReport(run));
  report.set_state(kInterrupted);
  report.add_gaps(reason);
  const std::lock_guard lock(mutex_);
  return WriteLastReport(
      run, report,
      absl::ToUnixSeconds(TimeOf(report.started()) + absl::Seconds(report.duration_seconds())));
}

absl::Status Store::WriteResumption(RunNumber run, const v1::Resumption& resumption) {
  return database_.Run("REPLACE INTO resumptions VALUES (?, ?)",
                       {run, Blob{resumption.SerializeAsString()}});
}

absl::Status Store::SaveResumption(RunNumber run, const v1::Resumption& resumption) {
  const std::lock_guard lock(mutex_);
  return WriteResumption(run, resumption);
}

absl::StatusOr<std::map<RunNumber, v1::Resumption>> Store::Resumptions() {
  const std::lock_guard lock(mutex_);
  std::map<RunNumber, v1::Resumption> all;
  RETURN_IF_ERROR(database_.Run("SELECT resumption, run FROM resumptions", {}, [&](const Row& row) {
    return Parse(row.Bytes(0), all[row.Integer(1)]);
  }));
  return all;
}

absl::StatusOr<RunNumber> Store::AddRun(const v1::Report& report,
                                        const v1::Resumption* resumption) {
  const std::lock_guard lock(mutex_);
  RunNumber run = 0;
  RETURN_IF_ERROR(database_.Transaction([&]() -> absl::Status {
    ASSIGN_OR_RETURN(
        run, database_.Integer(
                 "INSERT INTO runs (id, state, summary) VALUES (?, '', '') RETURNING number",
                 {report.run()}));
    if (resumption != nullptr) RETURN_IF_ERROR(WriteResumption(run, *resumption));
    return WriteReport(run, report);
  }));
  return run;
}

absl::Status Store::SaveRecord(RunNumber run, const v1::RunRecord& record) {
  const std::lock_guard lock(mutex_);
  return database_.Run("REPLACE INTO records VALUES (?, ?)",
                       {run, Blob{record.SerializeAsString()}});
}

absl::Status Store::Append(RunNumber run, const v1::JournalEntry& entry) {
  const std::lock_guard lock(mutex_);
  return database_.Run("INSERT INTO journal VALUES (NULL, ?, ?)",
                       {run, Blob{entry.SerializeAsString()}});
}

absl::Status Store::WriteReport(RunNumber run, const v1::Report& report) {
  RETURN_IF_ERROR(
      database_.Run("UPDATE runs SET state = ?, summary = ? WHERE number = ?",
                    {report.state(), Blob{SummaryOf(report).SerializeAsString()}, run}));
  RETURN_IF_ERROR(
      database_.Run("REPLACE INTO reports VALUES (?, ?)", {run, Blob{WithoutFindings(report)}}));
  RETURN_IF_ERROR(database_.Run("DELETE FROM findings WHERE run = ?", {run}));
  for (int i = 0; i < report.findings_size(); ++i) {
    RETURN_IF_ERROR(database_.Run("INSERT INTO findings VALUES (?, ?, ?)",
                                  {run, i, Blob{report.findings(i).SerializeAsString()}}));
  }
  return absl::OkStatus();
}

absl::Status Store::SaveReport(RunNumber run, const v1::Report& report) {
  const std::lock_guard lock(mutex_);
  return database_.Transaction([&] { return WriteReport(run, report); });
}

absl::Status Store::SaveLastReport(RunNumber run, const v1::Report& report, int64_t ended) {
  const std::lock_guard lock(mutex_);
  absl::Status stored = WriteLastReport(run, report, ended);
  if (!stored.ok()) unsaved_[run] = {report, ended};
  return stored;
}

absl::Status Store::Problem() {
  const std::lock_guard lock(mutex_);
  return database_.problem();
}

void Store::Recover() {
  const std::lock_guard lock(mutex_);
  // A test write, of more than a full disk may have left in the write-ahead log.
  if (!database_.Run("REPLACE INTO state VALUES ('trial', randomblob(65536))").ok() ||
      !database_.Run("DELETE FROM state WHERE name = 'trial'").ok())
    return;
  for (auto last = unsaved_.begin(); last != unsaved_.end(); last = unsaved_.erase(last)) {
    if (!WriteLastReport(last->first, last->second.first, last->second.second).ok()) return;
  }
  database_.ForgetDiskProblem();
}

absl::Status Store::WriteLastReport(RunNumber run, const v1::Report& report, int64_t ended) {
  return database_.Transaction([&]() -> absl::Status {
    for (const v1::PortSummary& port : report.ports()) {
      if (port.has_run() && port.run() != report.run()) continue;  // A retest carried it over.
      // A run that was cut short says nothing of the ports that it had not decided.
      if (report.state() != kFinished && port.verdict() != "fail") continue;
      // Nor does a run that could not test a port clear what the last test found.
      const char* statement = port.verdict() == "untested"
                                  ? "INSERT OR IGNORE INTO latest_ports VALUES (?, ?, ?, ?)"
                                  : "REPLACE INTO latest_ports VALUES (?, ?, ?, ?)";
      RETURN_IF_ERROR(database_.Run(
          statement, {port.host(), port.rail(), ended, Blob{port.SerializeAsString()}}));
    }
    for (const v1::UplinkSummary& uplink : report.uplinks()) {
      if ((uplink.has_run() && uplink.run() != report.run()) || uplink.verdict() == "untested" ||
          (report.state() != kFinished && uplink.verdict() != "fail"))
        continue;
      RETURN_IF_ERROR(database_.Run("REPLACE INTO latest_uplinks VALUES (?, ?, ?)",
                                    {uplink.part(), ended, Blob{uplink.SerializeAsString()}}));
    }
    RETURN_IF_ERROR(database_.Run("DELETE FROM resumptions WHERE run = ?", {run}));
    return WriteReport(run, report);
  });
}

absl::StatusOr<RunNumber> Store::FindRun(const std::string& name) {
  if (name == kLatestName) {
    ASSIGN_OR_RETURN(const LatestRun::Choice choice, latest_.Choose());
    if (choice.latest != 0) return choice.latest;
    ASSIGN_OR_RETURN(const std::vector<v1::RunSummary> any, ListRuns(1));
    return absl::NotFoundError(
        any.empty() ? "there has been no run yet; start one with `railcheck run quick`"
                    : "there have been only epilog checks; `railcheck runs` lists them");
  }
  const std::lock_guard lock(mutex_);
  if (name == kBaseline) {
    ASSIGN_OR_RETURN(const RunNumber run,
                     database_.Integer("SELECT run FROM named_runs WHERE name = ?", {name}));
    if (run != 0) return run;
    return absl::NotFoundError(
        "there is no baseline; choose one with `railcheck baseline set RUN`");
  }
  ASSIGN_OR_RETURN(const RunNumber run,
                   database_.Integer("SELECT number FROM runs WHERE id = ?", {name}));
  if (run != 0) return run;
  return absl::NotFoundError(
      absl::StrCat("there is no run ", Quoted(name), "; `railcheck runs` lists them"));
}

absl::StatusOr<RunNumber> Store::FindRunInProgress(const std::string& name) {
  if (name == kLatestName) {
    ASSIGN_OR_RETURN(const RunNumber run, latest_.InProgress());
    if (run != 0) return run;
  }
  return FindRun(name);
}

absl::Status Store::SetBaseline(RunNumber run) {
  RETURN_IF_ERROR(KeepForGood(run));
  const std::lock_guard lock(mutex_);
  return database_.Run("REPLACE INTO named_runs VALUES (?, ?)", {kBaseline, run});
}

absl::StatusOr<std::vector<v1::RunSummary>> Store::ListRuns(int64_t limit) {
  const std::lock_guard lock(mutex_);
  std::vector<v1::RunSummary> runs;
  RETURN_IF_ERROR(database_.Run(
      "SELECT summary FROM runs ORDER BY number DESC LIMIT ?", {limit == 0 ? -1 : limit},
      [&](const Row& row) { return Parse(row.Bytes(0), runs.emplace_back()); }));
  for (const auto& [number, last] : unsaved_) {
    for (v1::RunSummary& run : runs) {
      if (run.run() == last.first.run()) run = SummaryOf(last.first);
    }
  }
  return runs;
}

absl::StatusOr<v1::Report> Store::LoadReport(RunNumber run) {
  const std::lock_guard lock(mutex_);
  if (const auto last = unsaved_.find(run); last != unsaved_.end()) return last->second.first;
  v1::Report report;
  RETURN_IF_ERROR(database_.Run("SELECT report FROM reports WHERE run = ?", {run}, Into(report)));
  RETURN_IF_ERROR(
      database_.Run("SELECT finding FROM findings WHERE run = ? ORDER BY position", {run},
                    [&](const Row& row) { return Parse(row.Bytes(0), *report.add_findings()); }));
  return report;
}

absl::StatusOr<v1::RunRecord> Store::LoadRecord(RunNumber run) {
  const std::lock_guard lock(mutex_);
  v1::RunRecord record;
  RETURN_IF_ERROR(database_.Run("SELECT record FROM records WHERE run = ?", {run}, Into(record)));
  return record;
}

template <typename Entry>
absl::Status Store::ReadJournal(RunNumber run,
                                const std::function<absl::Status(const Entry&)>& visit) {
  for (int64_t position = 0;;) {
    const int64_t previous = position;
    Entry entry;
    {
      const std::lock_guard lock(mutex_);
      RETURN_IF_ERROR(
          database_.Run("SELECT entry, position FROM journal WHERE run = ? AND position > ? ORDER "
                        "BY position LIMIT 1",
                        {run, previous}, [&](const Row& row) {
                          position = row.Integer(1);
                          return Parse(row.Bytes(0), entry);
                        }));
    }
    if (position == previous) return absl::OkStatus();
    RETURN_IF_ERROR(visit(entry));
  }
}

absl::Status Store::ForEachEntry(
    RunNumber run, const std::function<absl::Status(const v1::JournalEntry&)>& visit) {
  return ReadJournal(run, visit);
}

absl::Status Store::ForEachRound(RunNumber run, const v1::RunRecord& record,
                                 const std::function<absl::Status(const RoundResult&)>& visit) {
  return ReadJournal<v1::JournalRound>(run, [&](const v1::JournalRound& entry) -> absl::Status {
    if (!entry.has_round()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const RoundResult result, UnpackRound(entry.round(), record));
    return visit(result);
  });
}

template <typename T>
absl::StatusOr<std::vector<T>> Store::List(int64_t T::*integer, const char* query,
                                           Database::Values values) {
  const std::lock_guard lock(mutex_);
  std::vector<T> all;
  RETURN_IF_ERROR(database_.Run(query, values, [&](const Row& row) {
    all.emplace_back().*integer = row.Integer(1);
    return Parse(row.Bytes(0), all.back().summary);
  }));
  return all;
}

absl::StatusOr<std::vector<Store::PortResult>> Store::LatestPorts() {
  return List(&PortResult::ended, "SELECT summary, ended FROM latest_ports");
}

absl::StatusOr<std::vector<Store::UplinkResult>> Store::LatestUplinks() {
  return List(&UplinkResult::ended, "SELECT summary, ended FROM latest_uplinks");
}

absl::StatusOr<std::vector<Store::ListedRun>> Store::RunsAfter(RunNumber run) {
  return List(&ListedRun::number,
              "SELECT summary, number FROM runs WHERE number > ? ORDER BY number", {run});
}

absl::StatusOr<std::vector<Store::ListedRun>> Store::RunsFromLastFinished() {
  return List(&ListedRun::number,
              "SELECT summary, number FROM runs WHERE number >= coalesce((SELECT max(number) "
              "FROM runs WHERE state = 'finished'), 0) ORDER BY number");
}

absl::StatusOr<std::vector<Store::ListedRun>> Store::RunsKeptForNow() {
  return List(&ListedRun::number,
              "SELECT summary, number FROM runs WHERE keeping = 'for now' ORDER BY number");
}

absl::Status Store::KeepForGood(RunNumber run) {
  const std::lock_guard lock(mutex_);
  return database_.Run(
      "UPDATE runs SET keeping = 'for good' WHERE number = ? AND keeping = 'for now'", {run});
}

absl::Status Store::Prune(RunNumber run, const v1::Report& report) {
  const std::lock_guard lock(mutex_);
  return database_.Transaction([&]() -> absl::Status {
    RETURN_IF_ERROR(database_.Run("DELETE FROM journal WHERE run = ?", {run}));
    RETURN_IF_ERROR(database_.Run("DELETE FROM records WHERE run = ?", {run}));
    RETURN_IF_ERROR(database_.Run("UPDATE runs SET keeping = 'thinned' WHERE number = ?", {run}));
    return WriteReport(run, report);
  });
}

absl::StatusOr<int64_t> Store::BytesInUse() {
  const std::lock_guard lock(mutex_);
  return database_.Integer(
      "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, "
      "pragma_freelist_count, pragma_page_size");
}

absl::Status Store::Backup(const std::function<absl::Status(const std::string&)>& sink) {
  const std::unique_lock lock(backup_mutex_, std::try_to_lock);
  if (!lock) return absl::AbortedError("another backup is in progress; wait for it to end");
  const std::string path = database_.path() + "-copy";
  const auto remove = [&path] {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  };
  remove();  // A crash may have left one.
  const absl::Cleanup remove_afterwards = remove;
  RETURN_IF_ERROR(database_.CopyTo(path, mutex_));
  std::ifstream file(path, std::ios::binary);
  for (std::string piece(1 << 20, 0); file.read(piece.data(), std::ssize(piece)).gcount() > 0;)
    RETURN_IF_ERROR(sink(piece.substr(0, file.gcount())));
  return file.eof() ? absl::OkStatus() : absl::DataLossError(absl::StrCat("cannot read ", path));
}

absl::Status Store::SaveState(const char* name, const google::protobuf::MessageLite& value) {
  const std::lock_guard lock(mutex_);
  return database_.Run("REPLACE INTO state VALUES (?, ?)", {name, Blob{value.SerializeAsString()}});
}

absl::Status Store::LoadState(const char* name, google::protobuf::MessageLite& value) {
  const std::lock_guard lock(mutex_);
  return database_.Run("SELECT value FROM state WHERE name = ?", {name}, Into(value));
}

}  // namespace railcheck
