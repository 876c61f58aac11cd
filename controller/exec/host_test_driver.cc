#include "controller/exec/host_test_driver.h"

#include <algorithm>

namespace railcheck {
namespace {

using TestResult = v1::HostTestResult;

constexpr absl::Duration kTimeToKillAChild = absl::Seconds(30);
// The others may be about to fail too, and to say more of why.
constexpr absl::Duration kTimeToFailToo = absl::Seconds(2);

TestResult EndedAs(TestResult::Ending ending, const char* detail) {
  TestResult result;
  result.set_ending(ending);
  result.set_detail(detail);
  return result;
}

}  // namespace

HostTestDriver::HostTestDriver(RoundContext& context, uint32_t id, std::vector<TestGroup> groups)
    : context_(context), id_(id) {
  for (TestGroup& orders : groups) {
    for (const HostTestOrder& order : orders) group_of_[order.host] = groups_.size();
    groups_.push_back({std::move(orders)});
  }
}

void HostTestDriver::Begin() {
  for (const auto& [host, group] : group_of_) {
    if (const v1::Outcome agent = context_.agent(host); agent != v1::OUTCOME_OK) Lose(host, agent);
  }
  StopForJobs();
  for (Group& group : groups_) {
    if (!group.is_broken) Send(group, 1);
  }
}

void HostTestDriver::Send(Group& group, size_t up_to) {
  for (; group.sent < up_to; ++group.sent) {
    const HostTestOrder& order = group.orders[group.sent];
    (*context_.outbox.To(order.host).mutable_host_test() = order.test).set_id(id_);
    group.due =
        context_.clock.Now() + absl::Microseconds(order.test.deadline_us()) + kTimeToKillAChild;
  }
}

std::optional<absl::Time> HostTestDriver::Advance() {
  if (!std::exchange(begun_, true)) Begin();
  absl::Time next = absl::InfiniteFuture();
  for (Group& group : groups_) {
    if (context_.clock.Now() < group.due) {
      next = std::min(next, group.due);
      continue;
    }
    for (size_t i = 0; i < group.sent && !group.is_broken; ++i) {
      const HostId host = group.orders[i].host;
      if (!IsOpen(host)) continue;
      stragglers_.push_back(host);
      (*results_.mutable_by_host())[host] = EndedAs(TestResult::ENDING_LOST, "");
    }
    Stop(group, TestResult::ENDING_STOPPED, "");
  }
  if (results_.by_host().size() == group_of_.size()) return std::nullopt;
  return next;
}

void HostTestDriver::Take(HostId host, const TestResult& result) {
  if (result.id() != id_ || !IsOpen(host)) return;
  if (result.ending() != TestResult::ENDING_RUNNING) {
    // That one is the controller's, and from an agent it would have the test repeated for ever.
    return End(host, result.ending() == TestResult::ENDING_STOPPED
                         ? EndedAs(TestResult::ENDING_LOST, "")
                         : result);
  }
  Group& group = groups_[group_of_[host]];
  if (group.is_broken || host != group.orders.front().host) return;
  for (size_t i = group.sent; i < group.orders.size(); ++i)
    group.orders[i].test.mutable_collectives()->set_unique_id(result.nccl().unique_id());
  Send(group, group.orders.size());
}

void HostTestDriver::Lose(HostId host, v1::Outcome outcome) {
  if (!IsOpen(host)) return;
  End(host, outcome == v1::OUTCOME_BUSY
                ? EndedAs(TestResult::ENDING_BUSY, "a job or a hold has taken the host")
                : EndedAs(TestResult::ENDING_LOST, ""));
}

void HostTestDriver::End(HostId host, TestResult result) {
  Group& group = groups_[group_of_[host]];
  const bool has_all = group.sent == group.orders.size();
  if (result.ending() == TestResult::ENDING_DONE && !has_all)
    result = EndedAs(TestResult::ENDING_LOST, "");
  if (result.ending() != TestResult::ENDING_DONE) {
    group.is_broken = true;
    group.due = std::min(
        group.due,
        context_.clock.Now() + (has_all && group.sent > 1 ? kTimeToFailToo : absl::ZeroDuration()));
  }
  (*results_.mutable_by_host())[host] = std::move(result);
}

void HostTestDriver::Stop(Group& group, TestResult::Ending ending, const char* detail) {
  for (size_t i = 0; i < group.orders.size(); ++i) {
    const HostId host = group.orders[i].host;
    if (!IsOpen(host)) continue;
    if (i < group.sent)
      context_.outbox.ToWithout(host, &v1::ControllerMessage::has_host_test)
          .set_stop_host_test(true);
    (*results_.mutable_by_host())[host] = EndedAs(ending, detail);
  }
  group.is_broken = true;
  group.due = absl::InfiniteFuture();
}

void HostTestDriver::StopAll() {
  for (Group& group : groups_) Stop(group, TestResult::ENDING_STOPPED, "");
}

void HostTestDriver::StopForJobs() {
  const Fabric& fabric = context_.fabric;
  for (Group& group : groups_) {
    bool is_clear = true;
    for (size_t i = 0; i < group.orders.size() && group.orders.size() > 1 && !group.is_broken;
         ++i) {
      const HostId next = group.orders[(i + 1) % group.orders.size()].host;
      for (const PortId port : fabric.host(group.orders[i].host).ports) {
        const PortId peer = fabric.FindPort(next, fabric.port(port).rail);
        is_clear &= peer == kNone || context_.is_clear(port, peer);
      }
    }
    if (!is_clear)
      Stop(group, TestResult::ENDING_BUSY, "a job may be using the links to the other hosts");
  }
}

}  // namespace railcheck
