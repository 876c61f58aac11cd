#include "controller/stages/host_roster.h"

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/text.h"

namespace railcheck {
namespace {

constexpr char kNoAgentAnswered[] = "no agent answered";

}  // namespace

HostRoster::HostRoster(const WorkloadContext& context, const std::vector<HostId>& hosts,
                       int fewest_gpus)
    : context_(context) {
  for (const HostId host : hosts) {
    const v1::Surveyed* survey = surveys_[host] = context.survey(host);
    if (survey != nullptr && std::ssize(GpusOf(host)) < fewest_gpus) continue;
    hosts_.insert(host);
    if (survey == nullptr) {
      Drop(host, kNoAgentAnswered);
    } else if (!survey->takes_host_tests()) {
      Drop(host, "the agent is too old; upgrade it");
    }
  }
}

std::vector<const v1::Gpu*> HostRoster::GpusOf(HostId host) const {
  std::vector<const v1::Gpu*> gpus;
  for (const char* vendor : {"NVIDIA", "AMD"}) {
    for (const v1::Gpu& gpu : SurveyOf(host).host().gpus()) {
      if (gpu.vendor() == vendor) gpus.push_back(&gpu);
    }
    if (!gpus.empty()) break;
  }
  return gpus;
}

std::string HostRoster::ModelOf(HostId host) const {
  const std::vector<const v1::Gpu*> gpus = GpusOf(host);
  return absl::StrCat(SurveyOf(host).host().model(), "/", gpus.size(), "/",
                      gpus.empty() ? 0 : gpus.front()->device_id());
}

v1::HostTest HostRoster::BlankTest(HostId host) const {
  constexpr uint64_t kLongestWorkMicros = 600'000'000;
  v1::HostTest test;
  test.set_patience_us(context_.stage.limits().hang_us());
  test.set_deadline_us(test.patience_us() + kLongestWorkMicros);
  for (const v1::Gpu* gpu : GpusOf(host)) {
    v1::HostTest::Gpu& own = *test.add_gpus();
    own.set_pci_address(gpu->pci_address());
    if (gpu->has_numa_node()) own.set_numa_node(gpu->numa_node());
    test.set_rocm(gpu->vendor() == "AMD");
  }
  return test;
}

bool HostRoster::Excuses(HostId host, const v1::HostTestResult& result) {
  switch (result.ending()) {
    case v1::HostTestResult::ENDING_DONE:
    case v1::HostTestResult::ENDING_TIMED_OUT:
    case v1::HostTestResult::ENDING_FAILED:
    case v1::HostTestResult::ENDING_CORRUPT:
      return false;
    case v1::HostTestResult::ENDING_STOPPED:
      break;
    case v1::HostTestResult::ENDING_LOST:
      if (!lost_once_.insert(host).second) Drop(host, "the agent was lost twice during the test");
      break;
    case v1::HostTestResult::ENDING_BUSY:
      Drop(host, absl::StrCat(Printable(result.detail()), "; test it when it is idle"));
      break;
    default:
      Drop(host, absl::StrCat(Printable(result.detail()), ". To go without, add `skip_checks: [",
                              PatternName(context_.stage.pattern()), "]`"));
  }
  return true;
}

void HostRoster::DropAbsent() {
  for (const HostId host : std::set(hosts_)) {
    if (context_.survey(host) == nullptr)
      Drop(host,
           lost_once_.contains(host) ? "the agent was lost during the test" : kNoAgentAnswered);
  }
}

void HostRoster::Drop(HostId host, const std::string& reason) {
  if (hosts_.erase(host) > 0) gaps_[reason].insert(host);
}

}  // namespace railcheck
