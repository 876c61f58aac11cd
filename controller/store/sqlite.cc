#include "controller/store/sqlite.h"

#include <sqlite3.h>

#include <chrono>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace railcheck {
namespace {

struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  // A null pointer would bind NULL.
  int operator()(absl::string_view text) const {
    return sqlite3_bind_text64(statement, index, text.empty() ? "" : text.data(), text.size(),
                               nullptr, SQLITE_UTF8);
  }
  int operator()(Database::Blob blob) const {
    return sqlite3_bind_blob64(statement, index, blob.bytes.empty() ? "" : blob.bytes.data(),
                               blob.bytes.size(), nullptr);
  }
};

absl::Status Explained(int code, const std::string& cause) {
  switch (code) {
    case SQLITE_BUSY:
      return absl::FailedPreconditionError(
          absl::StrCat(cause, "; is another controller using this state folder?"));
    case SQLITE_FULL:
      return absl::ResourceExhaustedError(absl::StrCat(cause, "; free some space there"));
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return absl::DataLossError(
          absl::StrCat(cause, "; restore it from a backup, or move it aside"));
    default:
      return absl::InternalError(
          absl::StrCat(cause, "; it needs a writable folder on a local disk with room"));
  }
}

}  // namespace

void Database::Closer::operator()(sqlite3* handle) const noexcept { sqlite3_close_v2(handle); }

int64_t Database::Row::Integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

absl::string_view Database::Row::Bytes(int column) const {
  const void* data = sqlite3_column_blob(statement_, column);
  return {static_cast<const char*>(data),
          static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

absl::StatusOr<Database> Database::Open(const std::string& path) {
  sqlite3* handle = nullptr;
  const int code = sqlite3_open(path.c_str(), &handle);
  Database database(handle, path.empty() ? "the temporary database" : path);
  if (code != SQLITE_OK) return database.LastError();
  return database;
}

absl::Status Database::LastError() {
  const int code = sqlite3_errcode(handle_.get());
  absl::Status error = Explained(code, absl::StrCat(path_, ": ", sqlite3_errmsg(handle_.get())));
  const bool lasts = absl::IsDataLoss(error) || code == SQLITE_FULL || code == SQLITE_IOERR ||
                     code == SQLITE_READONLY;
  if (lasts && !absl::IsDataLoss(problem_)) problem_ = error;
  return error;
}

void Database::ForgetDiskProblem() {
  if (!absl::IsDataLoss(problem_)) problem_ = absl::OkStatus();
}

absl::Status Database::Run(const char* sql, Values values, const RowReader& read) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql, -1, &statement, nullptr) != SQLITE_OK)
    return LastError();
  const absl::Cleanup finalize = [statement] { sqlite3_finalize(statement); };
  int index = 0;
  for (const auto& value : values) {
    if (std::visit(Binder{statement, ++index}, value) != SQLITE_OK) return LastError();
  }
  int code = SQLITE_OK;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
    if (read) RETURN_IF_ERROR(read(Row(statement)));
  }
  return code == SQLITE_DONE ? absl::OkStatus() : LastError();
}

absl::Status Database::RunScript(const char* sql) {
  const int code = sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr);
  return code == SQLITE_OK ? absl::OkStatus() : LastError();
}

absl::StatusOr<int64_t> Database::Integer(const char* sql, Values values) {
  int64_t result = 0;
  RETURN_IF_ERROR(Run(sql, values, [&](const Row& row) {
    result = row.Integer(0);
    return absl::OkStatus();
  }));
  return result;
}

absl::Status Database::CopyTo(const std::string& path, std::mutex& mutex) {
  constexpr int kPagesAtOnce = 1024;
  ASSIGN_OR_RETURN(Database copy, Open(path));
  RETURN_IF_ERROR(copy.RunScript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"));
  std::unique_lock lock(mutex);
  sqlite3_backup* backup = sqlite3_backup_init(copy.handle_.get(), "main", handle_.get(), "main");
  if (backup == nullptr) return copy.LastError();
  // What this connection writes meanwhile reaches the copy too.
  int code = SQLITE_OK;
  while ((code = sqlite3_backup_step(backup, kPagesAtOnce)) == SQLITE_OK) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
  }
  sqlite3_backup_finish(backup);
  return code == SQLITE_DONE ? absl::OkStatus() : copy.LastError();
}

absl::Status Database::Transaction(const std::function<absl::Status()>& work) {
  RETURN_IF_ERROR(Run("BEGIN IMMEDIATE"));
  absl::Status status = work();
  if (status.ok()) status = Run("COMMIT");
  // Some errors have rolled back already.
  if (!status.ok()) Run("ROLLBACK").IgnoreError();
  return status;
}

}  // namespace railcheck
