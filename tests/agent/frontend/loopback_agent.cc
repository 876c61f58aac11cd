#include "tests/agent/frontend/loopback_agent.h"

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"

namespace railcheck::agent {

LoopbackAgent::LoopbackAgent(const std::vector<std::string>& addresses)
    : host_(rails_, {Sysfs(sysfs.root()), kernel, [this] { return default_routes; }}),
      dispatcher_(std::make_unique<Dispatcher>(host_, [this](v1::AgentMessage message) {
        const std::lock_guard lock(mutex_);
        inbox_.push_back(std::move(message));
        arrived_.notify_one();
      })) {
  AddNetdev("lo", 1);
  for (const std::string& address : addresses) kernel->AddAddress(1, address, 8);
}

void LoopbackAgent::AddNetdev(const std::string& name, int ifindex) const {
  const std::string folder = absl::StrCat("class/net/", name, "/");
  sysfs.Write(folder + "ifindex", absl::StrCat(ifindex));
  sysfs.Write(folder + "operstate", "up");
  sysfs.Write(folder + "mtu", "9000");
}

void LoopbackAgent::Send(v1::ControllerMessage message) {
  message.set_epoch(1);
  message.set_run(1);
  dispatcher_->Handle(message);
}

void LoopbackAgent::Send(const std::string& text_proto) {
  v1::ControllerMessage message;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text_proto, &message));
  Send(std::move(message));
}

v1::AgentMessage LoopbackAgent::Next() {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait_for(lock, std::chrono::seconds(30), [this] { return !inbox_.empty(); })) {
    ADD_FAILURE() << "the agent did not answer";
    return {};
  }
  v1::AgentMessage message = std::move(inbox_.front());
  inbox_.pop_front();
  return message;
}

v1::AgentMessage LoopbackAgent::Ask(const std::string& text_proto) {
  Send(text_proto);
  return Next();
}

bool LoopbackAgent::Silent() {
  const std::lock_guard lock(mutex_);
  return inbox_.empty();
}

}  // namespace railcheck::agent
