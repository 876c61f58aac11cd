#ifndef RAILCHECK_CONTROLLER_STORE_SQLITE_H_
#define RAILCHECK_CONTROLLER_STORE_SQLITE_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct sqlite3;
struct sqlite3_stmt;

namespace railcheck {

// One SQLite connection. Not thread-safe.
class Database {
 public:
  struct Blob {
    absl::string_view bytes;
  };
  using Values = std::initializer_list<std::variant<int64_t, absl::string_view, Blob>>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t Integer(int column) const;
    absl::string_view Bytes(int column) const;  // Valid until the next row.

   private:
    sqlite3_stmt* statement_;
  };
  using RowReader = std::function<absl::Status(const Row&)>;

  // An empty path gives a temporary database.
  static absl::StatusOr<Database> Open(const std::string& path);

  // Runs one statement, with `values` for its question marks.
  absl::Status Run(const char* sql, Values values = {}, const RowReader& read = nullptr);
  absl::Status RunScript(const char* sql);
  const std::string& path() const { return path_; }
  // The last failure of the disk, until it is forgotten; or the first sign of damage, for good.
  const absl::Status& problem() const { return problem_; }
  void ForgetDiskProblem();
  // The first column of the last row, or 0 if there is no row.
  absl::StatusOr<int64_t> Integer(const char* sql, Values values = {});

  // Commits what `work` did, unless it fails.
  absl::Status Transaction(const std::function<absl::Status()>& work);
  // Copies the database to a new file, a little at a time. `mutex` is the one that guards this
  // object, and is free in between.
  absl::Status CopyTo(const std::string& path, std::mutex& mutex);

 private:
  struct Closer {
    void operator()(sqlite3* handle) const noexcept;
  };

  Database(sqlite3* handle, std::string path) : handle_(handle), path_(std::move(path)) {}
  absl::Status LastError();

  std::unique_ptr<sqlite3, Closer> handle_;
  std::string path_;
  absl::Status problem_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_SQLITE_H_
