#include "controller/report/out_folder.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/report/json.h"

namespace railcheck {
namespace {

absl::Status CannotWrite(const std::string& path, const std::error_code& error) {
  return absl::InvalidArgumentError(absl::StrCat("cannot write ", Printable(path), ": ",
                                                 error.message(), "; choose another --out"));
}

absl::Status CannotWrite(const std::string& path) {
  return CannotWrite(path, {errno, std::generic_category()});
}

}  // namespace

absl::Status WriteWhole(const std::string& path,
                        const std::function<absl::Status(const TextSink&)>& write) {
  const std::string draft = absl::StrCat(path, ".", getpid(), ".part");
  FILE* file = fopen(draft.c_str(), "we");
  if (file == nullptr) return CannotWrite(path);
  absl::Status status = write([&](const std::string& text) {
    return fwrite(text.data(), 1, text.size(), file) == text.size() ? absl::OkStatus()
                                                                    : CannotWrite(path);
  });
  if (fclose(file) != 0 && status.ok()) status = CannotWrite(path);
  if (status.ok() && rename(draft.c_str(), path.c_str()) != 0) status = CannotWrite(path);
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

absl::Status PrepareOutFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return CannotWrite(folder, error);
  return access(folder.c_str(), W_OK | X_OK) == 0 ? absl::OkStatus() : CannotWrite(folder);
}

void ClearOutFolder(const std::string& folder) {
  std::error_code ignored;  // Writing their successors reports it.
  for (const char* name : {"/report.json", "/measurements.csv"})
    std::filesystem::remove(folder + name, ignored);
}

absl::Status WriteOutFolder(const std::string& folder, const v1::Report& report,
                            const std::function<absl::Status(const TextSink&)>& measurements) {
  RETURN_IF_ERROR(PrepareOutFolder(folder));
  RETURN_IF_ERROR(WriteWhole(folder + "/report.json",
                             [&](const TextSink& sink) { return sink(ToJson(report)); }));
  return measurements ? WriteWhole(folder + "/measurements.csv", measurements) : absl::OkStatus();
}

}  // namespace railcheck
