// Attaches a simulated agent for each host to a real controller, in real time. It ends when the
// controller does, or after $AGENT_SECONDS, which is 120 unless it is set.
//
//   simulated_agents CONTROLLER FABRIC_FILE FAULTS_FILE [TLS_DIR]
//
// A switch whose gNMI `address` is on loopback listens there, with the switch.key beside its `ca`.

#include <grpcpp/channel.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <list>
#include <memory>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "common/transport.h"
#include "common/version.h"
#include "controller/config/fabric_file.h"
#include "railcheck/v1/agent.grpc.pb.h"
#include "sim/agents.h"
#include "sim/faults_file.h"
#include "sim/port_facts.h"
#include "tests/support/gnmi_switch.h"

namespace railcheck {

namespace {

struct Attachment {
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientReaderWriter<v1::AgentMessage, v1::ControllerMessage>> stream;
  std::thread reader;
};

void Serve(v1::AgentService::Stub& stub, const sim::Network& network) {
  const char* const given =
      std::getenv("AGENT_SECONDS");  // NOLINT(concurrency-mt-unsafe): no thread has begun.
  const int seconds = given == nullptr ? 120 : std::stoi(given);
  absl::Mutex mutex;
  sim::Agents agents(network, 1, absl::Milliseconds(30));
  std::list<GnmiSwitch> switches;
  for (const Switch& node : network.fabric().switches()) {
    const v1::SwitchAccess* access = AccessOf(network.fabric().spec(), node.name);
    if (access == nullptr || !access->address().starts_with("127.0.0.1:") ||
        access->platform() == kSnmp ||
        network.SwitchHas(network.fabric().FindSwitch(node.name), sim::Fault::Kind::kUnreadable))
      continue;
    switches.emplace_back(
        GnmiSwitch::Setting{.platform = access->platform(),
                            .folder = access->ca().substr(0, access->ca().rfind('/')),
                            .facts =
                                [&] {
                                  const absl::MutexLock lock(&mutex);
                                  return agents.switch_counters().Read(
                                      node.name, {.queues = true, .inventory = true}, absl::Now());
                                },
                            .address = access->address()});
  }
  int open = 0;
  std::vector<Attachment> attachments(network.fabric().hosts().size());
  for (HostId host = 0; host < std::ssize(attachments); ++host) {
    if (!network.IsUp(host)) continue;
    Attachment& attachment = attachments[host];
    attachment.context.set_deadline(std::chrono::system_clock::now() +
                                    std::chrono::seconds(seconds));
    attachment.context.set_wait_for_ready(true);
    attachment.stream = stub.Attach(&attachment.context);
    v1::AgentMessage hello;
    hello.mutable_hello()->set_protocol(kAgentProtocol);
    hello.mutable_hello()->set_host(network.fabric().host(host).name);
    for (const PortId port : network.fabric().host(host).ports)
      *hello.mutable_hello()->add_ports() = sim::SurveyPort(network, port).facts();
    attachment.stream->Write(hello);
    const absl::MutexLock lock(&mutex);
    ++open;
    attachment.reader = std::thread([&, host] {
      for (v1::ControllerMessage order; attachments[host].stream->Read(&order);) {
        const absl::MutexLock lock(&mutex);
        agents.Receive(host, order, absl::Now());
      }
      const absl::MutexLock lock(&mutex);
      --open;
    });
  }
  for (bool serving = true; serving; absl::SleepFor(absl::Milliseconds(2))) {
    absl::ReleasableMutexLock lock(&mutex);
    serving = open > 0;
    const std::vector<sim::Agents::Answer> answers = agents.TakeAnswers(absl::Now());
    lock.Release();
    for (const auto& [host, answer] : answers) attachments[host].stream->Write(answer);
  }
  for (Attachment& attachment : attachments) {
    if (attachment.reader.joinable()) attachment.reader.join();
  }
}

}  // namespace

}  // namespace railcheck

int main(int argc, char** argv) try {
  if (argc != 4 && argc != 5) return 2;
  const railcheck::Fabric plan(railcheck::LoadFabricFile(argv[2]).value());
  std::vector<railcheck::sim::Fault> faults = railcheck::sim::LoadFaultsFile(argv[3], plan).value();
  const railcheck::Fabric fabric(railcheck::sim::Miswired(plan.spec(), faults));
  const railcheck::sim::Network network(fabric, faults, 1);
  railcheck::v1::AgentService::Stub stub(
      railcheck::DialController(argv[1], {.tls_dir = argc == 5 ? argv[4] : ""}).value());
  railcheck::Serve(stub, network);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "simulated_agents: " << error.what() << "\n";
  return 2;
}
