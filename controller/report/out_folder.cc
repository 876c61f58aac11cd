#include "controller/report/out_folder.h"

#include <openssl/evp.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <list>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/report/details.h"
#include "controller/report/documents.h"

namespace railcheck {

namespace {

constexpr char kMeasurements[] = "measurements.csv";
constexpr char kSums[] = "SHA256SUMS";

// Counted from 1, as the page does.
std::string EarlierMeasurements(int run) { return absl::StrCat("measurements-run", run, ".csv"); }

absl::Status CannotWrite(const std::string& path, const std::error_code& error) {
  const bool full = error.value() == ENOSPC || error.value() == EDQUOT;
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot write ", Printable(path), ": ", error.message(),
      full ? "; the disk is full: make room, or choose another --out" : "; choose another --out"));
}

absl::Status CannotWrite(const std::string& path) {
  return CannotWrite(path, {errno, std::generic_category()});
}

// A file under another name, which goes away unless it is published.
class Draft {
 public:
  explicit Draft(std::string path)
      : path_(std::move(path)), draft_(absl::StrCat(path_, ".", getpid(), ".part")) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(draft_.c_str()); }

  // Returns the text's SHA-256, in hexadecimal.
  absl::StatusOr<std::string> Write(const FileWriter& write) {
    const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(draft_.c_str(), "we"), fclose);
    if (file == nullptr) return CannotWrite(path_);
    const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(),
                                                                  EVP_MD_CTX_free);
    if (EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr) != 1)
      return absl::InternalError("OpenSSL has no SHA-256");
    RETURN_IF_ERROR(write([&](const std::string& text) {
      EVP_DigestUpdate(hash.get(), text.data(), text.size());
      return fwrite(text.data(), 1, text.size(), file.get()) == text.size() ? absl::OkStatus()
                                                                            : CannotWrite(path_);
    }));
    // A network file system tells of a full disk only now.
    if (fflush(file.get()) != 0 || (fsync(fileno(file.get())) != 0 && errno != EINVAL))
      return CannotWrite(path_);
    std::string digest(EVP_MD_get_size(EVP_sha256()), '\0');
    EVP_DigestFinal_ex(hash.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
    return absl::BytesToHexString(digest);
  }

  absl::Status Publish() {
    return rename(draft_.c_str(), path_.c_str()) == 0 ? absl::OkStatus() : CannotWrite(path_);
  }

 private:
  const std::string path_;
  const std::string draft_;
};

}  // namespace

absl::Status WriteWhole(const std::string& path, const FileWriter& write) {
  Draft draft(path);
  RETURN_IF_ERROR(draft.Write(write).status());
  return draft.Publish();
}

absl::Status PrepareOutFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return CannotWrite(folder, error);
  return access(folder.c_str(), W_OK | X_OK) == 0 ? absl::OkStatus() : CannotWrite(folder);
}

void ClearOutFolder(const std::string& folder) {
  std::error_code ignored;  // Writing their successors reports it.
  for (const char* name : {kSums, kMeasurements})
    std::filesystem::remove(folder + "/" + name, ignored);
  int run = 1;
  while (std::filesystem::remove(folder + "/" + EarlierMeasurements(run), ignored)) ++run;
  for (const Document& document : Documents())
    std::filesystem::remove(folder + "/" + document.name, ignored);
}

absl::Status WriteOutFolder(const std::string& folder, const v1::Report& report,
                            const v1::ReportDetails& details,
                            const MeasurementsWriter& measurements) {
  RETURN_IF_ERROR(PrepareOutFolder(folder));
  std::list<Draft> drafts;
  std::string sums;
  const auto add = [&](const std::string& name, const FileWriter& write) -> absl::Status {
    ASSIGN_OR_RETURN(const std::string digest,
                     drafts.emplace_back(folder + "/" + name).Write(write));
    absl::StrAppend(&sums, digest, "  ", name, "\n");
    return absl::OkStatus();
  };
  for (int i = 0; measurements && i <= report.earlier_runs_size(); ++i) {
    const bool is_last = i == report.earlier_runs_size();
    RETURN_IF_ERROR(
        add(is_last ? kMeasurements : EarlierMeasurements(i + 1), [&](const TextSink& sink) {
          return measurements(is_last ? report.run() : report.earlier_runs(i).run(), sink);
        }));
  }
  for (const Document& document : Documents())
    RETURN_IF_ERROR(add(document.name, [&](const TextSink& sink) {
      return sink(document.write(report, details));
    }));
  RETURN_IF_ERROR(add(kSums, [&](const TextSink& sink) { return sink(sums); }));
  for (Draft& draft : drafts) RETURN_IF_ERROR(draft.Publish());
  return absl::OkStatus();
}

absl::Status WriteWhatCanBeHad(const std::string& folder, const v1::Report& report,
                               const absl::StatusOr<v1::ReportDetails>& details,
                               const MeasurementsWriter& measurements) {
  absl::Status whole =
      details.ok() ? WriteOutFolder(folder, report, *details, measurements) : details.status();
  // That is the folder's own error.
  if (whole.ok() || (details.ok() && absl::IsInvalidArgument(whole))) return whole;
  v1::Report bare = report;
  bare.add_notes(absl::StrCat(
      details.ok() ? "The measurements" : "The heatmaps, the inventory and the cables' ends",
      " are missing; `railcheck report ", report.run(), " --out DIR",
      measurements ? " --measurements" : "", "` writes them."));
  RETURN_IF_ERROR(WriteOutFolder(folder, bare,
                                 details.ok() ? *details : RepairsWithoutPlaces(report), nullptr));
  return whole;
}

}  // namespace railcheck
