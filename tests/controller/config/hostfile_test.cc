// Hostfiles, as MPI and Slurm write them.

#include "common/hostfile.h"

#include <gmock/gmock.h>

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/controller/config/fabric_file_fixture.h"

namespace railcheck {
namespace {

using ::testing::HasSubstr;

constexpr char kFromHostfile[] = "hostfile: c.csv\nrails: [mlx5_0]\nlink_speed: 400G\n";

TEST_F(FabricFileTest, ReadsHostfilesAsTheirToolsWriteThem) {
  const char* const kCases[] = {
      "gpu1\ngpu2\n",
      "# pod A\ngpu1 slots=8 max_slots=8  # first\n\tgpu2\tslots = 8 // second\n",
      "gpu1:8\ngpu2:8 ifhn=gpu2-ib binding=user:0,2-3\n",
      "gpu1\ngpu1\ngpu2\nGPU1\ngpu2\n",
      "root@gpu1 8\nroot@gpu2:8\n",
      "gpu[1, 2] slots=8\n",
      "gpu1*4,gpu2*4\n",
      "gpu1 gpu2\n",
      "NodeName=DEFAULT CPUs=8\nNodeName=gpu[1-2] Gres=gpu:8 Reason=\"new board\"\n",
      "ClusterName=a\nnodename=gpu1,\\\ngpu2 \\\n  NodeAddr=n[1-2]\nPartitionName=p Nodes=ALL\n",
      "NodeName=gpu1 Arch=x86_64\n   CPUAlloc=0\n\nNodeName=gpu2 Arch=x86_64\n",
      "SwitchName=s Switches=l\nSwitchName=l Nodes=gpu[1-2]\n",
      "BlockName=b Nodes=gpu[1-2]\nBlockSizes=2\n",
      "HOSTNAMES\ngpu1\ngpu2\n",
      "HOSTNAMES\ngpu1\nHOSTNAMES\ngpu2\n",
      "Nodes,Note,Hostname,State\n8.0,\"new, rack #4\",gpu1,ok\n,,gpu2  # last\n",
      "sep=;\nNodeList;State\ngpu[1,2];idle\n",
      "Rack\tHostname\nR 1\tgpu1\n\tgpu2\n",
      "Hostname;Slots\n\"gpu1\";8\n;\n\"gpu2\";8\n",
  };
  const std::string expected = Valid(kMinimal).DebugString();
  for (const char* text : kCases) {
    for (const std::string& hostfile : WaysToSave(text)) {
      SCOPED_TRACE(hostfile);
      EXPECT_EQ(Valid(kFromHostfile, hostfile).DebugString(), expected);
      EXPECT_EQ(ResolveHostsFlag("@" + folder_ + "c.csv").value_or(""), "gpu[1-2]");
    }
  }
}

TEST_F(FabricFileTest, FollowsSlurmsIncludes) {
  std::ofstream(folder_ + "nodes.conf") << "NodeName=gpu2\n";
  EXPECT_EQ(Valid(kFromHostfile, "NodeName=gpu1\nInclude nodes.conf\n").hosts_size(), 2);
  ExpectOneError(kFromHostfile, "NodeName=gpu1\ninclude absent.conf", "c.csv:2: cannot read");
  ExpectOneError(kFromHostfile, "NodeName=gpu1\ninclude c.csv",
                 "c.csv:2: the file includes itself");
}

TEST_F(FabricFileTest, RefusesAWrongHostfile) {
  std::string overlapping;
  for (int i = 0; i < 20; ++i) absl::StrAppend(&overlapping, "gpu[", i, "-65000],");
  const std::pair<std::string, const char*> kCases[] = {
      {"# none\n", "c.csv:1: the file names no host"},
      {"Pod A hosts\ngpu1", "c.csv:1: 'A' follows 'Pod' and may not be a host"},
      {"Host\ngpu1", "c.csv:1: 'Host' may be a heading or a host"},
      {"PodA\nHostname\ngpu1", "c.csv:2: 'Hostname' is a heading, so 'PodA' above it"},
      {"Hostname,Slots\ngpu1,8\nTotal,8", "c.csv:3: 'Total' may be part of a table"},
      {"Hostname,Slots\n-,each\ngpu1,8", "c.csv:2: '-' may be part of a table"},
      {"gpu1\n8,gpu2", "c.csv:2: '8' may be part of a table"},
      {"Hostname,Slots\ngpu1,8\n,8", "c.csv:3: nothing under 'Hostname'"},
      {"Hostname,Slots\ngpu1,gpu2,8", "c.csv:2: the row has more cells"},
      {"Hostname,Note\ngpu1,\"new", "c.csv:2: a quotation mark is not closed"},
      {"gpu1\n198.18.0.2 gpu2", "c.csv:2: 'gpu2' follows '198.18.0.2'"},
      {"gpu1\nrank 0=gpu2 slot=0", "c.csv:2: '0=gpu2' is no option"},
      {"gpu1\nPartitionName=all", "c.csv:2: 'PartitionName=all' is no option"},
      {"gpu1\n2001:470::1", "c.csv:2: host list '2001:470::1' has an odd character"},
      {"gpu1\ngpu*", "c.csv:2: host list 'gpu*' has an odd character"},
      {"gpu1\ngpu1.dc", "c.csv:2: 'gpu1.dc' may be the 'gpu1' of line 1"},
      {"gpu[1-999999999]", "c.csv:1: host list 'gpu[1-999999999]' gives more than"},
      {"a[1-65536]\nb\nc", "c.csv:2: over 65,536 hosts"},
      {overlapping, "c.csv:1: the ranges repeat their hosts"},
  };
  for (const auto& [text, message] : kCases) ExpectOneError(kFromHostfile, text, message);
  EXPECT_THAT(ResolveHostsFlag("@" + folder_ + "c.csv").status().message(), HasSubstr("c.csv:1: "));
  EXPECT_TRUE(absl::IsInvalidArgument(ResolveHostsFlag("@" + folder_ + "absent").status()));
  EXPECT_EQ(ResolveHostsFlag("gpu[2,1]").value_or(""), "gpu[2,1]");
}

TEST_F(FabricFileTest, RefusesAHostThatACommandWouldTakeForAnOption) {
  for (const char* hosts : {"['-x', h2]", "'h2,-x'", "'h2 -x'"}) {
    ExpectOneError(Replace(kMinimal, "gpu[1-2]", hosts), "",
                   "f.yaml:1: hosts: '-x' begins with a dash");
  }
  for (const char* hostfile : {"gpu1\n-x", "gpu1\nroot@-x:8", "Hostname,Slots\n-x,8"})
    ExpectOneError(kFromHostfile, hostfile, "c.csv:2: '-x' begins with a dash");
  EXPECT_THAT(ResolveHostsFlag("gpu1,-x[1-2]").status().message(), HasSubstr("with a dash"));
  EXPECT_EQ(Valid(Replace(kMinimal, "gpu[1-2]", "a-[1-2]-")).hosts(0).name(), "a-1-");
}

}  // namespace
}  // namespace railcheck
