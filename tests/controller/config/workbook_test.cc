// Cabling in workbooks.

#include <gmock/gmock.h>

#include <string>

#include "tests/controller/config/fabric_file_fixture.h"
#include "tests/support/zipped.h"

namespace railcheck {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A cell that starts with a bracket is its own XML.
std::string SheetXml(absl::string_view csv, absl::string_view more = "") {
  std::string rows;
  for (const absl::string_view line : absl::StrSplit(csv, '\n')) {
    rows += "<x:row>";
    for (const absl::string_view cell : absl::StrSplit(line, ',')) {
      rows += absl::StartsWith(cell, "<")
                  ? std::string{cell}
                  : absl::StrCat("<x:c t='inlineStr'><x:is><x:t>", cell, "</x:t></x:is></x:c>");
    }
    rows += "</x:row>";
  }
  return absl::StrCat("<x:worksheet><x:sheetData>", rows, "</x:sheetData>", more, "</x:worksheet>");
}

std::string Xlsx(const ZipParts& csv_by_name) {
  ZipParts sheets;
  for (const auto& [name, csv] : csv_by_name) sheets[name] = SheetXml(csv);
  return Zipped(XlsxParts(sheets));
}

TEST_F(FabricFileTest, ReadsEverySheetOfCables) {
  const v1::FabricSpec spec =
      Valid(Cabled(), Xlsx({{"1 Cover", "Hall 2\nRevision,C"},
                            {"2 Hosts", "Host,Host Port,Leaf,Leaf Port\ngpu1,e0,l,1\ngpu2,e0,l,2"},
                            {"3 Uplinks", "\nLeaf,Leaf Port,Spine,Spine Port\nl,33,s,1"},
                            {"4 Rack 1", "a_node,a_port,z_node,z_port\ngpu1,e0,l,1\ns,1,l,33"},
                            {"5 Other", "Von,Buchse,Nach,Stecker\nl,34,s,2"}}));
  EXPECT_EQ(Cables(spec), "gpu1:e0-l:1 gpu2:e0-l:2 l:33-s:1 ");
  EXPECT_EQ(absl::StrCat(spec.cables(2).sheet(), spec.cables(2).line()), "3 Uplinks3");
  EXPECT_THAT(spec.cabling_notes(),
              ElementsAre(HasSubstr("sheet '5 Other' of the cabling file was not read")));
}

TEST_F(FabricFileTest, ReadsCellsAsTheWorkbookShowsThem) {
  const std::string sheet = SheetXml(
      "Device,Port,Peer,Peer Port\nRack 1\n"
      "<c t='s'><v>0</v></c>,e0\u00a0,<c t='str'><f>B9</f><v>l</v></c>,<c "
      "s='1'><v>1.1000000000000001</v></c>\n"
      "gpu2,e0,<c r='D4'><v>2E1</v></c>\n\n,,,,Total",
      "<mergeCell ref='A2:D2'/><mergeCell ref='C3:C5'/>");
  const std::string bytes = Zipped(XlsxParts(
      {{"A", sheet}}, "<sst><si><r><t>gp</t></r><r><t>u1</t></r><rPh><t>x</t></rPh></si></sst>",
      "<s><numFmts><numFmt numFmtId='164' formatCode='[Red]0.0\" m\"'/></numFmts>"
      "<cellXfs><xf numFmtId='14'/><xf numFmtId='164'/></cellXfs></s>"));
  // The cell without a style has the first one, which is a date's.
  ExpectOneError(Cabled(), bytes, "c.csv[A]:4: Peer Port: a spreadsheet has made the date");
  const std::string undated = Replace(sheet, "<c r='D4'>", "<c r='D4' s='1'>");
  EXPECT_EQ(Cables(Valid(Cabled(), Zipped(XlsxParts({{"A", undated}}, "<si><t>gpu1</t></si>")))),
            "gpu1:e0-l:1.1 gpu2:e0-l:20 ");
}

TEST_F(FabricFileTest, TakesACablesAddressesFromEitherSheet) {
  const auto book = [](const char* first, const char* second) {
    return Xlsx({{"A", absl::StrCat(kHeader, first)}, {"B", absl::StrCat(kHeader, second)}});
  };
  EXPECT_EQ(Valid(Cabled("exclude: gpu2"), book("l,1,gpu1,e0", "l,1,gpu1,e0,198.18.0.0"))
                .cables(0)
                .z()
                .ip(),
            "198.18.0.0");
  EXPECT_THAT(
      Errors(Cabled("exclude: gpu2"), book("l,1,gpu1,e0,198.18.0.2", "l,1,gpu1,e0,198.18.0.0")),
      testing::Each(HasSubstr("already has the cable")));
}

TEST_F(FabricFileTest, InfersNoPlanesFromAWorkbookThatItReadInPart) {
  const v1::FabricSpec spec =
      Valid("hosts: gpu1\nrails: [a, b]\nlink_speed: 1G\ncabling: c.csv\ntopology: single_switch",
            Xlsx({{"A", absl::StrCat(kHeader, "gpu1,a,k,1\ngpu1,b,l,1")},
                  {"B", "Up,Down\ns:1,k:9\ns:2,l:9"}}));
  EXPECT_THAT(spec.plane_of_rail(), ElementsAre(0, 0));
  EXPECT_THAT(spec.cabling_notes(),
              ElementsAre(HasSubstr("sheet 'B'"), HasSubstr("may not give every cable")));
}

TEST_F(FabricFileTest, RefusesAFormulaThatWasNeverWorkedOut) {
  const std::string cell = "<c><f>A1</f><v/></c>";
  ExpectOneError(Cabled(),
                 Xlsx({{"A", OneSwitch(absl::StrCat(cell, ",", cell, ",", cell, ",", cell))}}),
                 "c.csv[A]:4: a_node: '#N/A' is a formula's error");
}

TEST_F(FabricFileTest, ReadsOpenDocument) {
  const auto cell = [](const char* text, const char* attributes = "") {
    return absl::StrCat("<table:table-cell ", attributes, "><text:p>", text,
                        "</text:p><office:annotation><text:p>new</text:p></office:annotation>"
                        "</table:table-cell>");
  };
  const std::string content = absl::StrCat(
      "<table:table table:name='A'><table:table-row table:number-rows-repeated='3'>"
      "<table:table-cell table:number-columns-repeated='16384'/></table:table-row>"
      "<table:table-header-rows><table:table-row>",
      cell("a_node"), cell("z_node"), cell("a_port"), cell("z_port"),
      "</table:table-row></table:table-header-rows><table:table-row>", cell("gpu1"),
      cell("leaf<text:s/><text:span>a</text:span>", "table:number-rows-spanned='2'"),
      cell("e0", "table:number-columns-repeated='2'"), "</table:table-row><table:table-row>",
      cell("gpu2"), "<table:covered-table-cell/>", cell("e0"), cell("e1"),
      "</table:table-row></table:table>");
  const v1::FabricSpec spec = Valid(Cabled(), Zipped({{"content.xml", content}}));
  EXPECT_EQ(Cables(spec), "gpu1:e0-leaf a:e0 gpu2:e0-leaf a:e1 ");
  EXPECT_EQ(spec.cables(1).line(), 6);
}

TEST_F(FabricFileTest, NamesTheSheetAndRowOfAProblem) {
  ExpectOneError(Cabled(),
                 Xlsx({{"A", OneSwitch()}, {"B", absl::StrCat(kHeader, "s,1,leaf1,swp2")}}),
                 "c.csv[B]:2: port 'swp2' of 'leaf1' already has the cable on row 3 of sheet 'A'");
  ExpectOneError(Cabled(),
                 Xlsx({{"A", OneSwitch()}, {"B", "a_node,a_port,z_node,zprt\nleaf1,9,s,1"}}),
                 "c.csv[B]:1: no column named z_port");
  ExpectOneError(Cabled(), Xlsx({{"A", "Cover"}, {"B", "Title\nVon,Buchse,Nach,Stecker"}}),
                 "c.csv[B]:2: no column named a_node");
}

TEST_F(FabricFileTest, RefusesWhatIsNoWorkbookOrUnpacksToTooMuch) {
  const std::string whole = Xlsx({{"A", OneSwitch()}});
  for (const std::string& bytes :
       {whole.substr(0, whole.size() / 2), Zipped({{"c.csv", OneSwitch()}}),
        Zipped(XlsxParts({{"A", "<worksheet><row>"}}))})
    ExpectOneError(Cabled(), bytes, "c.csv:1: this is a damaged workbook");
  const std::string repeats =
      "<table><table-row number-rows-repeated='1000000'><table-cell "
      "number-columns-repeated='16000'><p>" +
      std::string(1000, 'x') + "</p></table-cell></table-row></table>";
  for (const std::string& content : {std::string(129 << 20, ' '), repeats}) {
    EXPECT_THAT(Errors(Cabled(), Zipped({{"content.xml", content}})),
                ElementsAre(HasSubstr("the workbook unpacks to more than 128")));
  }
  for (const char* bytes : {"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "<html><table>"}) {
    std::ofstream(folder_ + "c.xls") << bytes;
    ExpectOneError(Minimal("cabling: c.xls"), "", "c.xls:1: this is a workbook of an older kind");
  }
}

}  // namespace
}  // namespace railcheck
