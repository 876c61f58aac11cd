// One physical port that is two RDMA devices.
#include "absl/strings/str_cat.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

class SocketDirect : public TwoHosts {
 protected:
  static constexpr char kCardGuid[] = "4cbb:4703:002c:5e2d";

  // `port_name` is empty for a function without a netdev.
  static void PlaceFunction(const TestAgent& agent, int number, const std::string& address,
                            const std::string& port_name, const std::string& guid = kCardGuid) {
    const std::string device = absl::StrCat("class/infiniband/mlx5_", number);
    const std::string function = "devices/pci/" + address;
    agent.sysfs.Link(device + "/device", function);
    agent.sysfs.Link(function + "/driver", "bus/pci/drivers/mlx5_core");
    agent.sysfs.Write(device + "/sys_image_guid", guid);
    agent.sysfs.Write(device + "/ports/1/hw_counters/packet_seq_err", "0");
    if (port_name.empty()) return;
    agent.sysfs.Write(absl::StrCat(device, "/ports/1/gid_attrs/ndevs/0"),
                      absl::StrCat("eth", number));
    agent.sysfs.Write(absl::StrCat("class/net/eth", number, "/phys_port_name"), port_name);
  }

  static void MakeSocketDirect(const TestAgent& agent) {
    PlaceFunction(agent, 0, "0000:01:00.0", "p0");
    PlaceFunction(agent, 1, "0002:01:00.0", "p0");
  }

  // Names a's port by its second device.
  v1::Surveyed SurveyOneRail() {
    end_.set_halves(true);
    a_.Send("survey { rails { selector: 'mlx5_1' } }");
    b_.Send("survey { rails { selector: 'mlx5_0' } }");
    b_.Next();
    return a_.Next().surveyed();
  }

  void ExpectBothHalvesWork() {
    const Both<v1::Connected> connected = Connect(Prepare(1));
    ASSERT_EQ(connected.a.ends_size(), 1);
    EXPECT_TRUE(IsFine(connected.a.ends(0).problem()));
    EXPECT_TRUE(IsFine(connected.b.ends(0).problem()));
    ExpectAllProbesPass();
    Change([&] {
      for (const int function : {0, 1}) {
        EXPECT_EQ(a_.nic(function).connected.size(), 1U);
        EXPECT_GT(a_.nic(function).requests, 0U);
      }
    });
  }
};

TEST_F(SocketDirect, IsOnePortByEitherName) {
  MakeSocketDirect(a_);
  EXPECT_EQ(a_.host.ListPorts().size(), 1U);
  const v1::PortFacts port = SurveyOneRail().rails(0).facts();
  EXPECT_EQ(port.device(), "mlx5_0");
  ASSERT_EQ(port.other_functions_size(), 1);
  EXPECT_EQ(port.other_functions(0).pcie().address(), "0002:01:00.0");

  const v1::Surveyed twice = Survey().a;
  EXPECT_TRUE(IsFine(twice.rails(0).problem()));
  EXPECT_TRUE(Is(twice.rails(1).problem(), v1::OUTCOME_SETUP_ERROR, "same port as rail 0"));
}

TEST_F(SocketDirect, TwoPortsOfOneCardStayTwoEvenInAGuest) {
  PlaceFunction(a_, 0, "0000:01:00.0", "p0");
  PlaceFunction(a_, 1, "0000:01:00.1", "p1");
  EXPECT_EQ(a_.host.ListPorts().size(), 2U);
  PlaceFunction(b_, 0, "0000:05:00.0", "p0");
  PlaceFunction(b_, 1, "0000:06:00.0", "p1");
  EXPECT_EQ(b_.host.ListPorts().size(), 2U);
}

TEST_F(SocketDirect, TwoCardsStayTwo) {
  PlaceFunction(a_, 0, "0000:01:00.0", "p0");
  PlaceFunction(a_, 1, "0002:01:00.0", "p0", "4cbb:4703:002c:0001");
  EXPECT_EQ(a_.host.ListPorts().size(), 2U);
}

TEST_F(SocketDirect, LoadsBothFunctionsOfBothHosts) {
  MakeSocketDirect(a_);
  MakeSocketDirect(b_);
  SurveyOneRail();
  ExpectBothHalvesWork();
  Change([&] { EXPECT_EQ(b_.nic(1).connected.size(), 1U); });
}

TEST_F(SocketDirect, PairsWithAnOrdinaryPort) {
  MakeSocketDirect(a_);
  SurveyOneRail();
  ExpectBothHalvesWork();
  Change([&] { EXPECT_EQ(b_.nic(0).connected.size(), 2U); });
}

TEST_F(SocketDirect, ReportsOneFlowAndOneSetOfCounters) {
  MakeSocketDirect(a_);
  SurveyOneRail();
  Connect(Prepare(1));
  a_.Send(StartOf(v1::PROBE_WRITE_BW, kLongUs));
  WaitUntil([&] { return a_.nic(0).requests > 0 && a_.nic(1).requests > 0; });
  a_.sysfs.Write("class/infiniband/mlx5_0/ports/1/hw_counters/packet_seq_err", "2");
  a_.sysfs.Write("class/infiniband/mlx5_1/ports/1/hw_counters/packet_seq_err", "3");
  a_.Send("stop { round: 1 }");
  const v1::TurnReport report = a_.Next().report();
  ASSERT_EQ(report.flows_size(), 1);
  EXPECT_EQ(report.flows(0).id(), 0U);
  ASSERT_EQ(report.counters_size(), 1);
  EXPECT_EQ(report.counters(0).sequence_errors(), 5U);
}

TEST_F(SocketDirect, SaysThatThePeerIsTooOld) {
  MakeSocketDirect(a_);
  SurveyOneRail();
  const v1::Prepared halved = Prepare(1).a;
  end_.set_halves(false);  // As an agent that does not know the field sees it.
  v1::Prepared whole = Prepare(2).b;
  whole.set_round(halved.round());
  a_.Send(ConnectTo(whole));
  EXPECT_TRUE(Is(a_.Next().connected().ends(0).problem(), v1::OUTCOME_SETUP_ERROR, "too old"));
}

TEST_F(SocketDirect, NamesASecondFunctionWithoutAnAddress) {
  MakeSocketDirect(a_);
  a_.nic(1).gids.clear();
  SurveyOneRail();
  EXPECT_TRUE(Is(Prepare(1).a.ends(0).problem(), v1::OUTCOME_NO_GID, "on mlx5_1"));
}

TEST_F(SocketDirect, UnderMultiPfTheFunctionWithTheNetdevIsFirst) {
  PlaceFunction(a_, 0, "0000:01:00.0", "");
  PlaceFunction(a_, 1, "0002:01:00.0", "p0");
  EXPECT_EQ(SurveyOneRail().rails(0).facts().device(), "mlx5_1");
  EXPECT_TRUE(Is(Prepare(1).a.ends(0).problem(), v1::OUTCOME_NO_GID, "multi-PF"));
}

}  // namespace
}  // namespace railcheck::agent
