#include "agent/child/progress.h"

#include <unistd.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

constexpr char kProgressPrefix[] = "progress ";

v1::HostTestResult::Ending EndingOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kOk:
      return v1::HostTestResult::ENDING_DONE;
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kResourceExhausted:
      return v1::HostTestResult::ENDING_UNAVAILABLE;
    case absl::StatusCode::kAborted:
      return v1::HostTestResult::ENDING_BUSY;
    case absl::StatusCode::kDataLoss:
      return v1::HostTestResult::ENDING_CORRUPT;
    default:
      return v1::HostTestResult::ENDING_FAILED;
  }
}

}  // namespace

void Progress::Update(absl::FunctionRef<void(v1::HostTestResult&)> change) {
  const std::lock_guard lock(mutex_);
  change(result_);
  Send();
}

void Progress::Begin(const std::string& activity, const std::vector<int>& gpus) {
  Update([&](v1::HostTestResult& result) {
    result.set_activity(activity);
    *result.mutable_gpus_at_work() = {gpus.begin(), gpus.end()};
  });
}

void Progress::End(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  result_.set_ending(EndingOf(status.code()));
  result_.set_detail(Printable(status.message()));
  Send();
  _exit(0);
}

void Progress::Send() {
  const std::string line =
      absl::StrCat(kProgressPrefix, absl::Base64Escape(result_.SerializeAsString()), "\n");
  for (absl::string_view rest = line; !rest.empty();) {
    const ssize_t written = write(pipe_, rest.data(), rest.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) _exit(1);  // The agent is gone.
    rest.remove_prefix(written);
  }
}

std::optional<v1::HostTestResult> ParseProgress(absl::string_view line) {
  std::string bytes;
  v1::HostTestResult result;
  if (absl::ConsumePrefix(&line, kProgressPrefix) && absl::Base64Unescape(line, &bytes) &&
      result.ParseFromString(bytes))
    return result;
  return std::nullopt;
}

}  // namespace railcheck::agent
