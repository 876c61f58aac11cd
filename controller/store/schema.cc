#include "controller/store/schema.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace railcheck {
namespace {

// Blobs are the messages of store.proto and report.proto. A report's findings have their own table.
// Each script takes the schema from the version of its index to the next.
constexpr const char* kMigrations[] = {R"(
  CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, state TEXT NOT NULL,
                     summary BLOB NOT NULL);
  CREATE TABLE records (run INTEGER PRIMARY KEY REFERENCES runs, record BLOB NOT NULL);
  CREATE TABLE reports (run INTEGER PRIMARY KEY REFERENCES runs, report BLOB NOT NULL);
  CREATE TABLE findings (run INTEGER NOT NULL REFERENCES runs, position INTEGER NOT NULL,
                         finding BLOB NOT NULL, PRIMARY KEY (run, position));
  CREATE TABLE journal (position INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs,
                        entry BLOB NOT NULL);
  CREATE INDEX journal_by_run ON journal (run);
  CREATE TABLE latest_ports (host TEXT NOT NULL, rail INTEGER NOT NULL, ended INTEGER NOT NULL,
                             summary BLOB NOT NULL, PRIMARY KEY (host, rail));
  PRAGMA user_version = 1;
)",
                                       R"(
CREATE TABLE named_runs (name TEXT PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs);
PRAGMA user_version = 2;
)",
                                       R"(
CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE latest_uplinks (part TEXT PRIMARY KEY, ended INTEGER NOT NULL, summary BLOB NOT NULL);
ALTER TABLE runs ADD COLUMN keeping TEXT NOT NULL DEFAULT 'for now';
CREATE INDEX runs_kept_for_now ON runs (number) WHERE keeping = 'for now';
PRAGMA user_version = 3;
)",
                                       R"(
CREATE TABLE resumptions (run INTEGER PRIMARY KEY REFERENCES runs, resumption BLOB NOT NULL);
PRAGMA user_version = 4;
)"};
constexpr int64_t kSchemaVersion = std::size(kMigrations);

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
  RETURN_IF_ERROR(CheckForDamage(database));
  RETURN_IF_ERROR(database.RunScript(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"));
  RETURN_IF_ERROR(database.Transaction([&]() -> absl::Status {
    for (int64_t from = std::max<int64_t>(version, 0); from < kSchemaVersion; ++from)
      RETURN_IF_ERROR(database.RunScript(kMigrations[from]));
    return absl::OkStatus();
  }));
  return database;
}

}  // namespace railcheck
