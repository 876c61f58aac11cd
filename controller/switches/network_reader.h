#ifndef RAILCHECK_CONTROLLER_SWITCHES_NETWORK_READER_H_
#define RAILCHECK_CONTROLLER_SWITCHES_NETWORK_READER_H_

#include <future>
#include <list>
#include <stop_token>

#include "absl/status/statusor.h"
#include "controller/switches/login_guard.h"
#include "controller/switches/switch_reader.h"

namespace railcheck {

// Reads real switches, side by side. One thread calls it. Destroying it ends what is under way.
class NetworkReader final : public SwitchReader {
 public:
  // `spec` must outlive this.
  explicit NetworkReader(const v1::FabricSpec& spec) : spec_(spec) {}
  ~NetworkReader() override { stop_.request_stop(); }

  std::future<v1::SwitchReading> Read(const SwitchOrder& order) override;

 private:
  v1::SwitchReading ReadAll(const SwitchOrder& order);
  absl::StatusOr<v1::SwitchFacts> ReadOne(const std::string& name, const SwitchOrder& order);

  const v1::FabricSpec& spec_;
  LoginGuard guard_;
  std::stop_source stop_;
  std::list<std::future<void>> readings_;  // Last, since each waits for its thread.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SWITCHES_NETWORK_READER_H_
