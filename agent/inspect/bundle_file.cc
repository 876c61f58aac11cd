#include "agent/inspect/bundle_file.h"

#include <fcntl.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/verbs/descriptor.h"
#include "agent/verbs/gid.h"
#include "common/file.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace railcheck::agent {
namespace {

constexpr int kDeepestBundleMessage = 16;

class FirstBundleError final : public google::protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, int /*column*/, const std::string& message) override {
#else
  void RecordError(int line, int /*column*/, absl::string_view message) override {
#endif
    if (text_.empty())
      text_ = absl::StrCat("line ", line + 1, ": ", Printable(message.substr(0, 200)));
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// Text fields reach the terminal as they are.
bool HasOnlyPrintableText(const google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& read = *message.GetReflection();
  std::vector<const Field*> fields;
  read.ListFields(message, &fields);
  for (const Field* field : fields) {
    const bool many = field->is_repeated();
    for (int i = 0; i < (many ? read.FieldSize(message, field) : 1); ++i) {
      if (field->type() == Field::TYPE_STRING) {
        const std::string text =
            many ? read.GetRepeatedString(message, field, i) : read.GetString(message, field);
        if (Printable(text) != text) return false;
      } else if (field->type() == Field::TYPE_MESSAGE &&
                 !HasOnlyPrintableText(many ? read.GetRepeatedMessage(message, field, i)
                                            : read.GetMessage(message, field))) {
        return false;
      }
    }
  }
  return true;
}

// Returns errno, or 0.
int FillBundleFile(const Descriptor& file, absl::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(file.get(), text.data(), text.size());
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) text.remove_prefix(count);
  }
  // It is made under sudo, and sent on without.
  return fchmod(file.get(), 0644) == 0 && fsync(file.get()) == 0 ? 0 : errno;
}

}  // namespace

absl::Status WriteBundle(const v1::Bundle& bundle, const std::string& path) {
  const std::string cannot = absl::StrCat("cannot write the bundle ", Printable(path));
  if (path.empty()) return absl::InvalidArgumentError("--bundle needs a file name");
  // Renaming would replace a device or a link, as /dev/stdout is.
  if (struct stat old{}; lstat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) {
    return absl::InvalidArgumentError(cannot + ": it is not a regular file");
  }
  std::string text;
  google::protobuf::TextFormat::PrintToString(bundle, &text);
  if (text.size() > kLongestBundle) {
    return absl::OutOfRangeError(cannot + ": it is too large; choose fewer --devices");
  }
  std::string draft = path + ".XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (file.get() < 0) return absl::ErrnoToStatus(errno, cannot);
  int error = FillBundleFile(file, text);
  if (error == 0 && rename(draft.c_str(), path.c_str()) != 0) error = errno;
  if (error == 0) return absl::OkStatus();
  unlink(draft.c_str());
  return absl::ErrnoToStatus(error, cannot);
}

absl::StatusOr<v1::Bundle> ReadBundle(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kLongestBundle));
  const auto refuse = [&](absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat(Printable(path), " is not a bundle: ", why));
  };
  FirstBundleError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kDeepestBundleMessage);
  v1::Bundle bundle;
  const bool parsed = parser.ParseFromString(text, &bundle);
  if (bundle.format() > kBundleFormat) {
    return absl::InvalidArgumentError(absl::StrCat(Printable(path), " is a bundle of format ",
                                                   bundle.format(),
                                                   "; use a later railcheck-agent"));
  }
  if (!parsed) return refuse(error.text());
  if (bundle.format() == 0) return refuse("it has no `format`; make one with inspect --bundle");
  if (!HasOnlyPrintableText(bundle)) return refuse("it has text that cannot be printed");
  for (const v1::PortFacts& port : bundle.verbs().ports()) {
    for (const v1::Gid& gid : port.gids()) {
      if (gid.address().size() != kGidBytes) return refuse("a GID does not have 16 bytes");
    }
  }
  return bundle;
}

std::string RangeKey(const std::string& path, size_t offset, size_t length) {
  return absl::StrCat(path, "@", offset, "+", length);
}

}  // namespace railcheck::agent
