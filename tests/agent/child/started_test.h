#ifndef RAILCHECK_TESTS_AGENT_CHILD_STARTED_TEST_H_
#define RAILCHECK_TESTS_AGENT_CHILD_STARTED_TEST_H_

#include <cstdlib>
#include <deque>
#include <memory>
#include <string>

#include "absl/synchronization/mutex.h"
#include "agent/control/host_test_runner.h"
#include "common/child.h"

namespace railcheck::agent {

// A host test in a child of the agent that was built beside this program.
class StartedTest {
 public:
  explicit StartedTest(v1::HostTest test) : runner_(BesideThisProgram("../bin/railcheck-agent")) {
    constexpr uint64_t kMinute = 60'000'000;
    if (test.patience_us() == 0) test.set_patience_us(kMinute);
    if (test.deadline_us() == 0) test.set_deadline_us(5 * kMinute);
    running_ = runner_.Start(std::move(test), [this](v1::HostTestResult result) {
      const absl::MutexLock lock(&mutex_);
      results_.push_back(std::move(result));
    });
  }

  v1::HostTestResult Next() {
    const auto has_one = [this] { return !results_.empty(); };
    const absl::MutexLock lock(&mutex_, absl::Condition(&has_one));
    v1::HostTestResult result = std::move(results_.front());
    results_.pop_front();
    return result;
  }

  void Stop() { running_.reset(); }

 private:
  absl::Mutex mutex_;
  std::deque<v1::HostTestResult> results_;
  HostTestRunner runner_;
  std::unique_ptr<RunningHostTest> running_;
};

// For the children that start while it lasts.
class ScopedVariable {
 public:
  // NOLINTBEGIN(concurrency-mt-unsafe): no child is being started.
  ScopedVariable(const char* name, const std::string& value)
      : name_(name), before_(Variable(name)) {
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { before_.empty() ? unsetenv(name_) : setenv(name_, before_.c_str(), 1); }
  // NOLINTEND(concurrency-mt-unsafe)
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
  const std::string before_;
};

inline void OrderAllCollectives(std::initializer_list<uint64_t> sizes, uint32_t ranks,
                                v1::HostTest& test) {
  v1::HostTest::Collectives& order = *test.mutable_collectives();
  for (int collective = 1; collective <= v1::Collective_MAX; ++collective)
    order.add_collectives(static_cast<v1::Collective>(collective));
  *order.mutable_sizes() = {sizes.begin(), sizes.end()};
  order.set_iterations(3);
  order.set_ranks(ranks);
}

// The second host of two.
inline v1::HostTest Following(v1::HostTest test, const v1::HostTestResult& first) {
  test.mutable_collectives()->set_first_rank(test.gpus_size());
  test.mutable_collectives()->set_unique_id(first.nccl().unique_id());
  return test;
}

}  // namespace railcheck::agent

#endif  // RAILCHECK_TESTS_AGENT_CHILD_STARTED_TEST_H_
