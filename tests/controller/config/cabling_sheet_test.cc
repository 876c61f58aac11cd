// Cabling as spreadsheets save it, and the checks of what it says.

#include <gmock/gmock.h>

#include <fstream>
#include <string>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/controller/config/fabric_file_fixture.h"

namespace railcheck {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST_F(FabricFileTest, ReadsCablingAsSpreadsheetsSaveIt) {
  const std::string plain = "a_node,a_port,z_node,z_port\ngpu1,e0,leaf1,p1\ngpu2,e0,leaf1,p2\n";
  const std::string kCases[] = {
      "\xef\xbb\xbf" + absl::StrReplaceAll(plain, {{",", ";"}, {"\n", "\r\n"}}),
      Utf16(absl::StrReplaceAll(plain, {{",", "\t"}})),
      "Pod A, final\n,,,\n" + plain + ",,,\n\n# spare\n" + plain.substr(0, 28),
      "Z Port,Note,Z_NODE,A-Node,a_port\n"
      "p1,\"a \"\"b\"\",\nc\",leaf1,GPU1.dc.example.,e0\n e0 ,, \"gpu2\" ,Leaf1,p2",
  };
  for (const std::string& csv : kCases) {
    SCOPED_TRACE(csv);
    v1::FabricSpec spec = Valid(Cabled(), csv);
    ASSERT_EQ(spec.cables_size(), 2);
    for (const int i : {1, 2}) {
      v1::CableSpec& cable = *spec.mutable_cables(i - 1);
      cable.clear_line();
      ExpectProto(cable, absl::StrCat("a {node: 'gpu", i, "' port: 'e0'} ",
                                      "z {node: 'leaf1' port: 'p", i, "'}"));
    }
  }
}

TEST_F(FabricFileTest, ReadsEachToolsSheet) {
  const char* const kCases[] = {
      "A-Node,A-Port,Z-Node,Z-Port,Protocol\n"
      "gpu1,e0,leaf1,p1,ethernet\ngpu1,1,nvsw,1,nvlink\ngpu2,e0,leaf1,p2,ethernet\n",
      "A-Rack,A-U,A-Node Name,A-Type,A-Port,Z-Node Name,Z-Type,Z-Port\n"
      "R1,2,gpu1,Host,e0,leaf1,Switch,p1\nR1,4,gpu2,Host,e0,leaf1,Switch,p2\n",
      "side_a_device,side_a_type,side_a_name,side_b_device,side_b_type,side_b_name\n"
      "gpu1,dcim.interface,e0,leaf1,dcim.interface,p1\n"
      "gpu1,dcim.powerport,psu1,pdu1,dcim.poweroutlet,1\n"
      "ts1,dcim.consoleserverport,1,leaf1,dcim.consoleport,con\n"
      "leaf1,dcim.interface,p2,gpu2,dcim.interface,e0\n",
      "ID,Label,Termination A,Termination B,Status,Type,Device A,Device B\n"
      "1,,e0 (slot 1),p1,Connected,,gpu1 (A-17),leaf1\n2,,psu1,1,Connected,Power,gpu1,pdu1\n"
      "3,,e0,p2,Connected,,gpu2,leaf1\n",
      "ID,Side A,Termination A,Side B,Termination B\n1,gpu1,e0,leaf1,p1\n2,gpu2,e0,leaf1,p2\n",
      // From both ends, and with the switch's domain on some rows.
      "a_node,a_port,z_node,z_port\ngpu1,e0,leaf1,p1\ngpu2,e0,LEAF1.dc.example,p2\n"
      "leaf1.dc.example,p1,gpu1,e0\nleaf1,p2,gpu2,e0\n",
  };
  for (const std::string text : kCases) {
    const std::string quoted = "\"" + absl::StrReplaceAll(text, {{",", "\",\""}, {"\n", "\"\n\""}});
    for (const std::string& sheet :
         {text, Replace(text, ",", "\t"), "sep=;\n" + Replace(text, ",", ";"),
          Replace(text, ",", ", "), Replace(text, "\n", ",,\n"), "Pod A\n,,\n" + text,
          "," + Replace(text, "\n", "\n,"), quoted + "\"\n"}) {
      for (const std::string& bytes : WaysToSave(sheet)) {
        EXPECT_EQ(Cables(Valid(Cabled(), bytes)), "gpu1:e0-leaf1:p1 gpu2:e0-leaf1:p2 ") << bytes;
      }
    }
  }
}

TEST_F(FabricFileTest, RestoresPortNumbersThatWereSavedWithAPoint) {
  const std::string first = absl::StrCat(kHeader, "gpu1,e0,l,1.0\n");
  EXPECT_EQ(Cables(Valid(Cabled(), first + "gpu2,e0,l,20.0")), "gpu1:e0-l:1 gpu2:e0-l:20 ");
  EXPECT_EQ(Cables(Valid(Cabled(), first + "gpu2,e0,l,1.1")), "gpu1:e0-l:1.0 gpu2:e0-l:1.1 ");
}

TEST_F(FabricFileTest, ReadsHeadingsAsInstallersWriteThem) {
  for (const char* header :
       {"Source Device,Source Port,Destination Device,Destination Port",
        "Src Hostname,Src Intf,Dst Hostname,Dst Intf", "From,From port,To,To port",
        "A-End Device,A-End Port,B-End Device,B-End Port", "Device A,Port A,Device Z,Port Z",
        "Device,Interface,Remote Device,Remote Interface", "Host,Port,Switch,Switch Port",
        "Server,Server NIC,Leaf,Leaf Port #", "Device,Port,Device,Port", "Host,NIC,Switch,Port",
        "A\u2013Node,A\u2011Port,Z\u2013Node,Z\u2013Port",
        "Source,,Target,\nName,Port,Name,Port"}) {
    EXPECT_EQ(
        Cables(Valid(Cabled(), absl::StrCat(header, "\ngpu1,e0,l,1\ngpu2,e0,l,2\n,,,,2 cables"))),
        "gpu1:e0-l:1 gpu2:e0-l:2 ")
        << header;
  }
  ExpectOneError(Cabled(), "Host,Host Port,Leaf,Leaf Port,Spine,Spine Port\ngpu1,e0,l,1,s,1",
                 "c.csv:1: a row has a third end");
}

TEST_F(FabricFileTest, KeepsEachPortWithItsNode) {
  const std::pair<const char*, const char*> kCases[] = {
      {"Switch,Port,Host,Port\nl,1,gpu1,e0\nl,2,gpu2,e0", "gpu1:e0-l:1 gpu2:e0-l:2 "},
      {"Host,HCA,Switch,Port\ngpu1,0,l,1\ngpu2,0,l,2", "gpu1:mlx5_0-l:1 gpu2:mlx5_0-l:2 "},
      {"Host,Host Port,Leaf,Leaf Port\ngpu1,e0,l,1\ngpu2,e0,l,2\n\nLeaf,Spine,Leaf Port,Spine "
       "Port\nl,s,p1s0,7",
       "gpu1:e0-l:1 gpu2:e0-l:2 l:p1s0-s:7 "}};
  for (const auto& [csv, cables] : kCases) EXPECT_EQ(Cables(Valid(Cabled(), csv)), cables);
}

TEST_F(FabricFileTest, ReadsTheColumnsThatTheFabricFileNames) {
  const std::string csv = "Halle 2\nVon;Buchse;Nach;端口;a_ip\ngpu1;e0;l;1;DHCP\ngpu2;e0;l;2\n";
  EXPECT_THAT(Errors(Cabled(), csv),
              ElementsAre("c.csv:2: no column named a_node, a_port, z_node, z_port; add "
                          "`cabling_columns: {a_node: HEADING, a_port: HEADING, z_node: HEADING, "
                          "z_port: HEADING}` to the fabric file, choosing from 'Von', 'Buchse', "
                          "'Nach', '端口'"));
  const std::string key =
      "cabling_columns: {a_node: von, a_port: Buchse, z_node: Nach, z_port: 端口, a_ip: ~}";
  EXPECT_EQ(Cables(Valid(Cabled(key), csv)), "gpu1:e0-l:1 gpu2:e0-l:2 ");
  ExpectOneError(Cabled(Replace(key, "Buchse", "Buchs")), csv,
                 "c.csv:2: no column is headed 'Buchs', which `cabling_columns` gives for a_port; "
                 "did you mean 'Buchse'");
  ExpectOneError(Cabled("cabling_columns: {a_prot: x}"), OneSwitch(), "f.yaml:5: cabling_columns");
  EXPECT_EQ(Cables(Valid(Cabled("cabling_columns: {z_port: As built}"),
                         "a_node,a_port,z_node,z_port,As built\ngpu1,e0,l,1,7\ngpu2,e0,l,2,8")),
            "gpu1:e0-l:7 gpu2:e0-l:8 ");
}

TEST_F(FabricFileTest, LeavesOutWhatNetBoxDoesNotCallConnected) {
  const std::string rows =
      "\ngpu1,e0,l,1,Connected\ngpu2,e0,l,9,Decommissioning\ngpu2,e0,l,2,planned\n";
  const std::string netbox = "Device A,Termination A,Device B,Termination B,Status";
  const v1::FabricSpec spec = Valid(Cabled("exclude: gpu2"), netbox + rows);
  EXPECT_EQ(Cables(spec), "gpu1:e0-l:1 ");
  EXPECT_THAT(spec.cabling_notes(), ElementsAre(HasSubstr("2 planned or decommissioned cables")));
  EXPECT_THAT(Errors(Cabled(), netbox + rows),
              ElementsAre(AllOf(HasSubstr("no cable goes to 'gpu2'"), HasSubstr("{status: ~}"))));
  const std::string plan = "\ngpu1,e0,l,1,Planned\ngpu2,e0,l,2,Planned\n";
  ExpectOneError(Cabled(), netbox + plan, "c.csv:1: the cabling file has 2 planned");
  EXPECT_EQ(Valid(Cabled("cabling_columns: {status: ~}"), netbox + plan).cables_size(), 2);
  EXPECT_EQ(Valid(Cabled(), "a_node,a_port,z_node,z_port,Status" + plan).cables_size(), 2);
}

TEST_F(FabricFileTest, TakesNamesThatDifferInCaseOrInTheirAccentsEncodingForOne) {
  EXPECT_EQ(
      Cables(Valid(Cabled(), absl::StrCat(kHeader, "gpu1,e0,Étage,1\ngpu2,e0,e\u0301tage,2"))),
      "gpu1:e0-Étage:1 gpu2:e0-Étage:2 ");
}

TEST_F(FabricFileTest, IgnoresTheCablesOfOtherNetworks) {
  const std::string csv = OneSwitch("gpu1,bmc,OOB-1,1\nleaf1,eth0,mgmt,1\noob-2,,leaf1,con\n");
  const v1::FabricSpec spec = Valid(Cabled("ignore_cables: [oob-*, '*:eth0']"), csv);
  EXPECT_EQ(Cables(spec), "gpu1:rail0-leaf1:swp1 gpu2:rail0-leaf1:swp2 ");
  EXPECT_EQ(spec.topology(), v1::TOPOLOGY_SINGLE_SWITCH);
}

TEST_F(FabricFileTest, OneCablingProblemHidesNoOther) {
  EXPECT_THAT(Errors(Cabled(), absl::StrCat(kHeader,
                                            "gpu1,rail0,leaf1,1\n"
                                            "gpu2,rail0,leaf2,1\n"
                                            "gpu9,rail0,leaf2,2\n"
                                            "leaf1,1,spine,1\n"
                                            "leaf1,,spine,2\n")),
              ElementsAre(StartsWith("c.csv:3: the leaf 'leaf2' has no uplink"),
                          StartsWith("c.csv:4: 'gpu9' looks like a host"),
                          StartsWith("c.csv:5: port '1' of 'leaf1' already has"),
                          StartsWith("c.csv:6: nothing in a_port")));
}

TEST_F(FabricFileTest, KeepsTheOptionalColumnsWithTheirEnd) {
  const v1::FabricSpec spec = Valid("hosts: a.dc\nrails: x\nlink_speed: 1G\ncabling: c.csv",
                                    "a_node,a_port,a_ip,a_rack,z_node,z_port,z_ip,z_rack,type\n\n"
                                    "s,1/1,198.18.0.0/31,R1,a,x,FD00:0::1,R2,DAC\n");
  ASSERT_EQ(spec.cables_size(), 1);
  ExpectProto(spec.cables(0), R"pb(
    a { node: "a.dc" port: "x" ip: "fd00::1" rack: "R2" }
    z { node: "s" port: "1/1" ip: "198.18.0.0" rack: "R1" }
    type: "DAC"
    line: 3)pb");
}

TEST_F(FabricFileTest, KeepsWhatHelpsToFindACable) {
  const std::tuple<std::string, std::string, std::string> kCases[] = {
      {"Label,Length,A-RU,Z-RU", "#17,3m,40.0,U12", "#17|3m|U12|40"},
      {"Cable ID,length,length_unit", "C-1,2.0,m", "C-1|2 m||"},
      {"label,Length (m),label", "#REF!,15,x", "|15 m||"},
      {"label,length,a_rack_unit", "n/a,-,7", "|||7"}};
  for (const auto& [columns, cells, expected] : kCases) {
    const v1::CableSpec cable =
        Valid("hosts: a\nrails: x\nlink_speed: 1G\ncabling: c.csv",
              absl::StrCat(columns, ",a_node,a_port,z_node,z_port\n", cells, ",s,1,a,x\n"))
            .cables(0);
    EXPECT_EQ(cable.label() + "|" + cable.length() + "|" + cable.a().rack_unit() + "|" +
                  cable.z().rack_unit(),
              expected);
  }
}

TEST_F(FabricFileTest, TakesTheTopologyFromTheCabling) {
  const std::string header = kHeader;
  const std::tuple<std::string, std::string, v1::Topology> kCases[] = {
      {kMinimal, "", v1::TOPOLOGY_UNKNOWN},
      {Cabled(), OneSwitch(), v1::TOPOLOGY_SINGLE_SWITCH},
      {Cabled("switches: {Spine: 198.18.0.9}"), OneSwitch("spine,1,leaf1,up"), v1::TOPOLOGY_CLOS},
      {Cabled("topology: direct"), header + "gpu1,e0,gpu2,e0", v1::TOPOLOGY_DIRECT},
      // A bond, and an excluded host that has no cable.
      {Cabled("exclude: gpu2"),
       header + "gpu1,rail0.0,l1,1,198.18.0.1\ngpu1,rail0.1,l2,1,198.18.0.1",
       v1::TOPOLOGY_SINGLE_SWITCH},
  };
  for (const auto& [yaml, csv, topology] : kCases) EXPECT_EQ(Valid(yaml, csv).topology(), topology);
}

TEST_F(FabricFileTest, RefusesWrongCabling) {
  const std::string header = kHeader;
  const std::tuple<const char*, std::string, const char*> kCases[] = {
      {"", "", "c.csv:1: no column named a_node, a_port, z_node, z_port"},
      {"", "Title\na_node;a_port;z_node;zprt\n", "c.csv:2: no column named z_port"},
      {"", "a_node," + header, "c.csv:1: two columns are a_node"},
      {"", header, "c.csv:1: no cable follows"},
      {"", OneSwitch(std::string("x\0", 2)), "c.csv:1: this is not a text file"},
      {"", OneSwitch("leaf1,,spine,1"), "c.csv:4: nothing in a_port"},
      {"", OneSwitch("\"leaf1,up,spine,1\n"), "c.csv:4: a quotation mark is never closed"},
      {"", OneSwitch("\"leaf1,up,s,1\n\"leaf1\",up2,s,2"), "c.csv:4: a quotation mark is closed"},
      {"", OneSwitch("spine,1,leaf1,SWP1"), "c.csv:4: port 'SWP1' of 'leaf1' already has"},
      {"", OneSwitch("gpu1,mlx5_0,leaf1,swp3"), "c.csv:4: port 'mlx5_0' of 'gpu1' already has"},
      {"", OneSwitch("leaf1,up,spine,1,198.18.0"), "c.csv:4: a_ip: '198.18.0' is not an IP"},
      {"", OneSwitch("leaf1,up,spine,1,fd00::1,FD00::1/64"), "c.csv:4: the address fd00::1 is"},
      {"", OneSwitch("leaf1,8,Leaf1,9"), "c.csv:4: the cable goes from 'leaf1' to itself"},
      {"", OneSwitch("gpu1,rail1,leaf1,swp3"), "c.csv:4: gpu1 has no rail 1"},
      {"", OneSwitch("gpu03,e0,leaf1,swp3"), "c.csv:4: 'gpu03' looks like a host"},
      {"", OneSwitch("gpu1,e1,gpu2,e1"), "c.csv:4: this cable joins two hosts"},
      {"", OneSwitch("laef1,up,spine,1"), "c.csv:2: the leaf 'leaf1' has no uplink"},
      {"", header + "gpu1,e0,leaf1,1", "c.csv:1: no cable goes to 'gpu2'"},
      {"groups: [{hosts: gpu2, rails: [a, b]}]", OneSwitch(), "c.csv:3: gpu2 has 2 rails, but"},
      {"", OneSwitch("leaf1,2-Jan,spine,1"), "c.csv:4: a_port: a spreadsheet has made the date"},
      {"", OneSwitch("leaf1,1/1/1,spine,1/2/2003"), "c.csv:4: z_port: a spreadsheet has made"},
      {"", OneSwitch("leaf1,up,\"spine\nnew\",1"), "c.csv:4: z_node: 'spine new' has a line break"},
      {"", "side_a_device,side_a_name,side_b_device", "c.csv:1: no column named z_port; NetBox's"},
      {"", OneSwitch("#REF!,up,spine,1"), "c.csv:4: a_node: '#REF!' is a formula's error"},
      {"", OneSwitch("leaf1,3,s.a,1\nleaf1,4,s.b,1\nleaf1,5,s,2"), "c.csv:6: 's' is short for"},
      {"", "ID,Termination A,Termination B\n1,e0,p1",
       "c.csv:1: no column named a_node, z_node; ex"},
      {"exclude: gpu2", "Device A,Termination A,Device B,Termination B\ngpu1,\"e0,e1\",l,1",
       "c.csv:2: Termination B: '1' names 1 end of a cable with 2 legs"},
      {"exclude: gpu2", "a_node,a_port,z_node,z_port,side_b_type\ngpu1,e0,pp1,1,dcim.frontport",
       "c.csv:2: the cable ends at a patch panel"},
      {"exclude: gpu2", "A-Node,A-Port,Z-Node,Z-Port,A-Type\ngpu1,e0,l,1,Host\nlogin,e0,l,2,Host",
       "c.csv:3: 'login' looks like a host"},
      {"topology: clos", OneSwitch(), "f.yaml:5: topology: the cabling joins no switch"},
      {"switches: {gpu1: 198.18.0.1}", OneSwitch(), "f.yaml:5: switches.gpu1: the cabling has no"},
  };
  for (const auto& [yaml, csv, message] : kCases) ExpectOneError(Cabled(yaml), csv, message);
}

}  // namespace
}  // namespace railcheck
