#ifndef RAILCHECK_TESTS_CONTROLLER_CONFIG_FABRIC_FILE_FIXTURE_H_
#define RAILCHECK_TESTS_CONTROLLER_CONFIG_FABRIC_FILE_FIXTURE_H_

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "controller/config/fabric_file.h"

namespace railcheck {

inline constexpr char kMinimal[] = "hosts: gpu[1-2]\nrails: [mlx5_0]\nlink_speed: 400G\n";
inline constexpr char kHeader[] = "a_node,a_port,z_node,z_port,a_ip,z_ip\n";
inline constexpr char kOneSwitch[] = "gpu1,rail0,leaf1,swp1\ngpu2,rail0,leaf1,swp2\n";

inline std::string Minimal(absl::string_view more) { return absl::StrCat(kMinimal, more); }
inline std::string Cabled(absl::string_view more = "") {
  return absl::StrCat(kMinimal, "cabling: c.csv\n", more);
}
inline std::string OneSwitch(absl::string_view more = "") {
  return absl::StrCat(kHeader, kOneSwitch, more);
}

inline std::string Utf16(absl::string_view ascii) {
  std::string bytes = "\xff\xfe";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

inline std::string Replace(absl::string_view text, absl::string_view from, absl::string_view to) {
  return absl::StrReplaceAll(text, {{from, to}});
}

// The ways in which editors and Windows save any text.
inline std::vector<std::string> WaysToSave(const std::string& text) {
  const std::string crlf = Replace(text, "\n", "\r\n");
  const std::string big_endian = "\xfe\xff" + ('\0' + Utf16(crlf).substr(2, 2 * crlf.size() - 1));
  return {text,
          crlf,
          Replace(text, "\n", "\r"),
          Replace(text, "\n", "\r\r\n"),
          "\xef\xbb\xbf" + crlf,
          Utf16(crlf),
          Utf16(crlf).substr(2),
          big_endian,
          big_endian.substr(2),
          crlf + "\x1a",
          "```text\n" + text + "\n```\n",
          "# K\xf6ln\n" + text,
          "\n" + Replace(text, "\n", " \n\n"),
          Replace(text, " ", "\u00a0"),
          std::string{absl::StripTrailingAsciiWhitespace(text)}};
}

// "gpu1:e0-leaf1:p1 gpu2:e0-leaf1:p2 "
inline std::string Cables(const v1::FabricSpec& spec) {
  std::string text;
  for (const v1::CableSpec& cable : spec.cables()) {
    absl::StrAppend(&text, cable.a().node(), ":", cable.a().port(), "-", cable.z().node(), ":",
                    cable.z().port(), " ");
  }
  return text;
}

template <typename Message>
void ExpectProto(const Message& actual, const std::string& text) {
  Message expected;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &expected));
  EXPECT_EQ(actual.DebugString(), expected.DebugString());
}

class FabricFileTest : public testing::Test {
 protected:
  FabricFileTest() { std::filesystem::create_directories(folder_); }
  ~FabricFileTest() override { std::filesystem::remove_all(folder_); }

  absl::StatusOr<v1::FabricSpec> Load(const std::string& yaml, const std::string& csv = "") {
    std::ofstream(folder_ + "f.yaml") << yaml;
    std::ofstream(folder_ + "c.csv") << csv;
    return LoadFabricFile(folder_ + "f.yaml");
  }

  v1::FabricSpec Valid(const std::string& yaml, const std::string& csv = "") {
    const absl::StatusOr<v1::FabricSpec> spec = Load(yaml, csv);
    EXPECT_EQ(spec.status(), absl::OkStatus());
    return spec.value_or(v1::FabricSpec());
  }

  std::vector<std::string> Errors(const std::string& yaml, const std::string& csv = "") {
    const absl::Status status = Load(yaml, csv).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    return absl::StrSplit(absl::StrReplaceAll(status.message(), {{folder_, ""}}), '\n');
  }

  void ExpectOneError(const std::string& yaml, const std::string& csv, const std::string& start) {
    SCOPED_TRACE(yaml.substr(0, 300) + csv);
    EXPECT_THAT(Errors(yaml, csv), testing::ElementsAre(testing::AllOf(testing::StartsWith(start),
                                                                       testing::HasSubstr("; "))));
  }

  const std::string folder_ = absl::StrCat(testing::TempDir(), "railcheck_fabric_", getpid(), "/");
};

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_CONTROLLER_CONFIG_FABRIC_FILE_FIXTURE_H_
