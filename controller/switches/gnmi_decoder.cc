#include "controller/switches/gnmi_decoder.h"

#include <fnmatch.h>

#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "google/protobuf/util/json_util.h"

namespace railcheck {

namespace {

using google::protobuf::Value;

constexpr size_t kLongestPath = 256;
constexpr size_t kMostPaths = 10'000;

// JSON does not say which member of a list's entry is its key.
constexpr const char* kListKeys[] = {"name", "interface-id", "id", "index", "priority", "severity"};

absl::string_view WithoutModule(absl::string_view name) { return name.substr(name.rfind(':') + 1); }

std::string ScalarText(const Value& value) {
  return value.has_number_value() ? absl::StrFormat("%.20g", value.number_value())
                                  : value.string_value();
}

std::string ScalarText(const gnmi::TypedValue& value) {
  if (value.has_int_val()) return absl::StrCat(value.int_val());
  if (value.has_uint_val()) return absl::StrCat(value.uint_val());
  if (value.has_float_val()) return absl::StrCat(value.float_val());
  if (value.has_double_val()) return absl::StrFormat("%.20g", value.double_val());
  if (value.has_decimal_val())
    return absl::StrCat(value.decimal_val().digits(), "e-", value.decimal_val().precision());
  return value.string_val();
}

std::string KeyOfEntry(const Value& entry) {
  for (const char* key : kListKeys) {
    for (const auto& [name, value] : entry.struct_value().fields()) {
      if (WithoutModule(name) == key) return ScalarText(value);
    }
  }
  return "";
}

}  // namespace

gnmi::Path PathOf(const GnmiQuery& query) {
  gnmi::Path path;
  for (const absl::string_view written : absl::StrSplit(query.path, '/')) {
    const std::pair<std::string, std::string> halves =
        absl::StrSplit(absl::StripSuffix(written, "]"), '[');
    gnmi::PathElem& element = *path.add_elem();
    element.set_name(halves.first);
    if (!halves.second.empty()) (*element.mutable_key())[halves.second] = "*";
  }
  return path;
}

void GnmiDecoder::Descend(absl::string_view name) {
  // Junos has elements with a key and no name.
  if (name.empty() || path_.size() > kLongestPath) return;
  absl::StrAppend(&path_, path_.empty() ? "" : "/", WithoutModule(name).substr(0, kLongestPath));
}

void GnmiDecoder::Take(const GnmiQuery& query, const gnmi::Notification& notification) {
  for (const gnmi::Update& update : notification.update()) {
    path_.clear();
    keys_.clear();
    for (const gnmi::Path* half : {&notification.prefix(), &update.path()}) {
      for (const gnmi::PathElem& element : half->elem()) {
        Descend(element.name());
        if (element.key().size() == 1) keys_.push_back(element.key().begin()->second);
      }
    }
    const gnmi::TypedValue& value = update.val();
    Value json;
    if (!value.has_json_val() && !value.has_json_ietf_val()) {
      TakeLeaf(ScalarText(value));
    } else if (!google::protobuf::util::JsonStringToMessage(
                    value.has_json_val() ? value.json_val() : value.json_ietf_val(), &json)
                    .ok()) {
      continue;
    } else if (query.reply == GnmiQuery::Reply::kTree) {
      TakeJson(json);
    } else {
      TakePorts(json.struct_value(), query.reply == GnmiQuery::Reply::kByAlias);
    }
  }
}

// The parser has bounded the depth.
// NOLINTNEXTLINE(misc-no-recursion)
void GnmiDecoder::TakeJson(const Value& value) {
  if (value.has_number_value() || value.has_string_value()) return TakeLeaf(ScalarText(value));
  for (const Value& entry : value.list_value().values()) {
    keys_.push_back(KeyOfEntry(entry));
    TakeJson(entry);
    keys_.pop_back();
  }
  const size_t length = path_.size();
  for (const auto& [name, member] : value.struct_value().fields()) {
    Descend(name);
    TakeJson(member);
    path_.resize(length);
  }
}

void GnmiDecoder::TakePorts(const google::protobuf::Struct& ports, bool by_alias) {
  for (const auto& [name, fields] : ports.fields()) {
    keys_ = absl::StrSplit(name, ':');
    if (keys_.size() > 2) continue;  // A queue's watermarks.
    if (by_alias) keys_[0] = facts_.NameOfAlias(keys_[0]);
    path_.clear();
    TakeJson(fields);
  }
}

void GnmiDecoder::TakeLeaf(absl::string_view value) {
  if (leaves_.size() > kMostPaths) leaves_.clear();
  const auto [known, is_new] = leaves_.try_emplace(path_, nullptr);
  for (size_t i = 0; is_new && i < platform_.leaves.size(); ++i) {
    if (fnmatch(platform_.leaves[i].path, path_.c_str(), 0) == 0)
      known->second = &platform_.leaves[i];
  }
  const GnmiLeaf* leaf = known->second;
  if (leaf == nullptr) return;
  absl::string_view item = leaf->item;
  if (const char* digit = std::strchr(leaf->path, '?')) {
    item = absl::string_view(path_).substr(digit - leaf->path, 1);
  } else if (keys_.size() > 1) {
    item = keys_.back();
  }
  facts_.Set(leaf->fact, keys_.empty() ? absl::string_view() : keys_.front(), item, value);
}

}  // namespace railcheck
