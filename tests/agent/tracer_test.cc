#include "agent/probe/tracer.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>

#include <cstring>

#include "agent/probe/trace_socket.h"

namespace railcheck::agent {

namespace {

using ::testing::HasSubstr;

std::string LoopbackGid() { return std::string(10, '\0') + std::string("\xff\xff\x7f\0\0\x01", 6); }

// A UDP socket on a free loopback port, which reports each packet's TTL and class.
struct Listener {
  Listener() {
    socklen_t size = sizeof(address);
    const int on = 1;
    setsockopt(udp.get(), IPPROTO_IP, IP_RECVTTL, &on, sizeof(on));
    setsockopt(udp.get(), IPPROTO_IP, IP_RECVTOS, &on, sizeof(on));
    EXPECT_EQ(bind(udp.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(udp.get(), reinterpret_cast<sockaddr*>(&address), &size);
  }

  TracePacket Packet() const {
    return {.source = LoopbackGid(),
            .destination = LoopbackGid(),
            .flow_label = 0x3abc,
            .ttl = 3,
            .traffic_class = 106,
            .destination_port = ntohs(address.sin_port)};
  }

  Descriptor udp{socket(AF_INET, SOCK_DGRAM, 0)};
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

bool Awaits(int fd, int16_t events) {
  pollfd wanted{.fd = fd, .events = events};
  return poll(&wanted, 1, 10'000) == 1;
}

TEST(TraceSocket, SendsWithTheQueuePairsPortAndClass) {
  const Listener listener;
  ASSERT_TRUE(TraceSocket::Send(listener.Packet()).ok());
  ASSERT_TRUE(Awaits(listener.udp.get(), POLLIN));
  sockaddr_in from{};
  alignas(cmsghdr) char control[128];
  char first_byte = 0;
  iovec piece{&first_byte, 1};
  msghdr message{.msg_name = &from,
                 .msg_namelen = sizeof(from),
                 .msg_iov = &piece,
                 .msg_iovlen = 1,
                 .msg_control = control,
                 .msg_controllen = sizeof(control)};
  ASSERT_GE(recvmsg(listener.udp.get(), &message, 0), 0);
  EXPECT_EQ(ntohs(from.sin_port), 0xfabc);
  std::map<int, int> fields;
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr;
       header = CMSG_NXTHDR(&message, header)) {
    std::memcpy(&fields[header->cmsg_type], CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
  }
  EXPECT_EQ(fields[IP_TTL], 3);
  EXPECT_EQ(fields[IP_TOS], 106);
}

TEST(TraceSocket, NamesTheDestinationQueuePairWhereSwitchesLookForIt) {
  const Listener listener;
  TracePacket packet = listener.Packet();
  packet.queue_pair = 0x12ab34;
  ASSERT_TRUE(TraceSocket::Send(packet).ok());
  ASSERT_TRUE(Awaits(listener.udp.get(), POLLIN));
  std::vector<uint8_t> header(8);
  ASSERT_EQ(recv(listener.udp.get(), header.data(), header.size(), 0), 8);
  EXPECT_THAT(header, testing::ElementsAre(0x07, 0x40, 0xff, 0xff, 0, 0x12, 0xab, 0x34));
}

TEST(TracePaths, APeerThatCannotBeAddressedHasAnErrorAndNoSilence) {
  v1::TraceOrder order;
  order.add_peers()->add_flow_labels(1);
  const v1::Traced traced = TracePaths(
      order, {{.index = 1, .address = LoopbackGid(), .roce_v2 = true}}, *Doorbell::Create());
  ASSERT_EQ(traced.peers_size(), 1);
  EXPECT_THAT(traced.peers(0).error(), HasSubstr("no routable address"));
  EXPECT_EQ(traced.peers(0).addresses_size(), 0);
}

}  // namespace

}  // namespace railcheck::agent
