// The LLDP listener on this kernel, in a network namespace of the test's own.
#include "agent/host/lldp_listener.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <linux/if_packet.h>
#include <sched.h>
#include <sys/socket.h>

#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>

#include "absl/strings/escaping.h"
#include "agent/host/lldp_frame.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

class BridgedPort : public testing::Test {
 protected:
  static constexpr int kPortIndex = 100;
  static constexpr int kLeafIndex = 101;

  // A bridge that forwards LLDP takes its ports' frames by the same hook as Open vSwitch does.
  // Only the calling thread enters the namespace.
  static bool LayCable() {
    constexpr char kCommands[] =
        "PATH=$PATH:/usr/sbin:/sbin && ip link add name br0 type bridge group_fwd_mask 0x4000 && "
        "ip link add name rail0 index 100 type veth peer name leaf0 index 101 && "
        "ip link set rail0 master br0 up && ip link set leaf0 up && ip link set br0 up";
    // NOLINTNEXTLINE(concurrency-mt-unsafe,bugprone-command-processor): a fixed command.
    return unshare(CLONE_NEWNET) == 0 && std::system(kCommands) == 0;
  }

  static Descriptor BoundToLldp(int ifindex) {
    Descriptor packets(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const sockaddr_ll address{
        .sll_family = AF_PACKET, .sll_protocol = htons(kLldpEthertype), .sll_ifindex = ifindex};
    EXPECT_EQ(bind(packets.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
    return packets;
  }

  // A frame from the port "swp" + `digit`.
  static bool Announce(const Descriptor& from, char digit) {
    const std::string frame =
        absl::HexStringToBytes("0180c200000e020000000a0188cc020704020000000a00040505") + "swp" +
        digit + absl::HexStringToBytes("060200780000");
    return send(from.get(), frame.data(), frame.size(), /*flags=*/0) > 0;
  }

  static void Listen() {
    if (!LayCable()) GTEST_SKIP() << "it takes root, iproute2, and a kernel with veth and bridges";
    const FakeSysfs files;
    files.Write("class/net/rail0/ifindex", std::to_string(kPortIndex));
    files.Write("class/net/rail0/carrier", "1");
    LldpListener listener(Sysfs(files.root()), "*");
    ASSERT_EQ(listener.Heard("rail0").status(), absl::OkStatus());
    const auto far_port = [&] {
      return listener.Heard("rail0").value().neighbour.value_or(v1::Neighbour()).port_id();
    };
    const Descriptor port = BoundToLldp(kPortIndex);
    const Descriptor leaf = BoundToLldp(kLeafIndex);

    // A link that has just come up drops frames.
    for (int tries = 0; tries < 500 && far_port().empty(); ++tries) {
      Announce(leaf, '3');
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    EXPECT_EQ(far_port(), "swp3");
    char byte = 0;
    EXPECT_LT(recv(port.get(), &byte, 1, /*flags=*/0), 0) << "the bridge did not take the frames";

    EXPECT_TRUE(Announce(port, '9'));
    EXPECT_EQ(far_port(), "swp3");
  }
};

TEST_F(BridgedPort, HearsTheLldpThatASoftwareSwitchTakesButNoneThatLeaves) {
  std::thread in_namespace(Listen);
  in_namespace.join();
}

}  // namespace
}  // namespace railcheck::agent
