#include "common/text_file.h"

#include <gtest/gtest.h>

#include <string>

namespace railcheck {
namespace {

std::string Decoded(const std::string& bytes) {
  return DecodeTextFile("sheet.csv", bytes).value_or("refused");
}

TEST(TextFile, KeepsUtf8BesideBytesThatAreNot) {
  EXPECT_EQ(Decoded("Zürich,Z\xfcrich\n3\x80,3€,\x81\n"), "Zürich,Zürich\n3€,3€,\u0081\n");
}

TEST(TextFile, IsReadWholeInEveryEncoding) {
  std::string text, windows, little = "\xff\xfe", big = "\xfe\xff";
  for (int i = 0; i < 3000; ++i) {
    text += "aü";
    windows += "a\xfc";
    little += std::string("a\0\xfc\0", 4);
    big += std::string("\0a\0\xfc", 4);
  }
  for (const std::string& bytes : {text, windows, little, big, little.substr(2), big.substr(2)})
    EXPECT_EQ(Decoded(bytes), text);
}

TEST(TextFile, IsNotAnyBytes) {
  EXPECT_EQ(Decoded(std::string("\x7f"
                                "ELF\2\1\1\0\0\0",
                                10)),
            "refused");
}

}  // namespace
}  // namespace railcheck
