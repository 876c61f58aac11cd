#include "controller/store/schema.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace railcheck {
namespace {

// Blobs are the messages of store.proto and report.proto. A report's findings have their own table.
constexpr char kTables[] = R"(
  CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, state TEXT NOT NULL,
                     summary BLOB NOT NULL, keeping TEXT NOT NULL DEFAULT 'for now');
  CREATE INDEX runs_kept_for_now ON runs (number) WHERE keeping = 'for now';
  CREATE TABLE named_runs (name TEXT PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs);
  CREATE TABLE records (run INTEGER PRIMARY KEY REFERENCES runs, record BLOB NOT NULL);
  CREATE TABLE reports (run INTEGER PRIMARY KEY REFERENCES runs, report BLOB NOT NULL);
  CREATE TABLE findings (run INTEGER NOT NULL REFERENCES runs, position INTEGER NOT NULL,
                         finding BLOB NOT NULL, PRIMARY KEY (run, position));
  CREATE TABLE journal (position INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs,
                        entry BLOB NOT NULL);
  CREATE INDEX journal_by_run ON journal (run);
  CREATE TABLE resumptions (run INTEGER PRIMARY KEY REFERENCES runs, resumption BLOB NOT NULL);
  CREATE TABLE latest_ports (host TEXT NOT NULL, rail INTEGER NOT NULL, ended INTEGER NOT NULL,
                             summary BLOB NOT NULL, PRIMARY KEY (host, rail));
  CREATE TABLE latest_uplinks (part TEXT PRIMARY KEY, ended INTEGER NOT NULL, summary BLOB NOT NULL);
  CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB NOT NULL);
)";

// Version 5 has the tables of version 4. Its runs also hold their grades and coverage, which a
// controller of version 4 would misread.
constexpr int64_t kOldestVersion = 4;
constexpr int64_t kSchemaVersion = 5;

// A larger database would take too long to read. Its damage shows when it is met.
absl::Status CheckForDamage(Database& database) {
  constexpr int64_t kLargestChecked = int64_t{1} << 30;
  ASSIGN_OR_RETURN(
      const int64_t bytes,
      database.Integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"));
  if (bytes > kLargestChecked) return absl::OkStatus();
  return database.Run("PRAGMA quick_check(1)", {}, [&](const Database::Row& row) {
    if (row.Bytes(0) == "ok") return absl::OkStatus();
    return absl::DataLossError(
        absl::StrCat(database.path(), " is damaged; restore it from a backup, or move it aside"));
  });
}

}  // namespace

absl::StatusOr<Database> OpenWithSchema(const std::string& path) {
  ASSIGN_OR_RETURN(Database database, Database::Open(path));
  // One connection holds the file for good, which keeps a second controller out, and avoids the
  // race between connections that can corrupt a write-ahead log before SQLite 3.51.3.
  RETURN_IF_ERROR(database.Run("PRAGMA locking_mode = EXCLUSIVE"));
  ASSIGN_OR_RETURN(const int64_t version, database.Integer("PRAGMA user_version"));
  if (version > kSchemaVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat(path, " has schema version ", version, ", and this railcheck knows ",
                     kSchemaVersion, "; use a newer railcheck, or another state folder"));
  }
  if (version != 0 && version < kOldestVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat(path, " has schema version ", version,
                     ", which no release wrote; use another state folder"));
  }
  RETURN_IF_ERROR(CheckForDamage(database));
  RETURN_IF_ERROR(database.RunScript(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"));
  RETURN_IF_ERROR(database.Transaction([&]() -> absl::Status {
    if (version == 0) RETURN_IF_ERROR(database.RunScript(kTables));
    return database.RunScript(absl::StrCat("PRAGMA user_version = ", kSchemaVersion).c_str());
  }));
  return database;
}

}  // namespace railcheck
