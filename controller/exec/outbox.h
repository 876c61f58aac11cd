#ifndef RAILCHECK_CONTROLLER_EXEC_OUTBOX_H_
#define RAILCHECK_CONTROLLER_EXEC_OUTBOX_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "controller/exec/fleet.h"

namespace railcheck {

// Gathers the orders of several rounds into one message for each agent.
class Outbox {
 public:
  Outbox(Fleet& fleet, size_t hosts, uint64_t epoch, uint64_t run)
      : fleet_(fleet), epoch_(epoch), run_(run), drafts_(hosts) {}

  v1::ControllerMessage& To(HostId host) {
    if (drafts_[host].run() == 0) {
      drafts_[host].set_epoch(epoch_);
      drafts_[host].set_run(run_);
      addressed_.push_back(host);
    }
    return drafts_[host];
  }

  // A message holds one order of each kind, so if `has_order` it is sent, and another begun.
  v1::ControllerMessage& ToWithout(HostId host, bool (v1::ControllerMessage::*has_order)() const) {
    if ((drafts_[host].*has_order)()) Send(host);
    return To(host);
  }

  void Discard(HostId host) { drafts_[host].Clear(); }
  Fleet& fleet() const { return fleet_; }

  void Flush() {
    for (const HostId host : std::exchange(addressed_, {})) Send(host);
  }

 private:
  void Send(HostId host) {
    if (drafts_[host].run() != 0) fleet_.Send(host, std::exchange(drafts_[host], {}));
  }

  Fleet& fleet_;
  uint64_t epoch_;
  uint64_t run_;  // Never 0.
  std::vector<v1::ControllerMessage> drafts_;
  std::vector<HostId> addressed_;
};

// The hosts that owe an answer.
class Awaited {
 public:
  explicit Awaited(size_t hosts) : owes_(hosts) {}

  // Each returns whether that changed anything.
  bool Add(HostId host) { return Set(host, true); }
  bool Remove(HostId host) { return Set(host, false); }

  bool contains(HostId host) const { return owes_[host]; }
  bool empty() const { return count_ == 0; }
  std::vector<HostId> List() const {
    std::vector<HostId> hosts;
    for (HostId host = 0; host < std::ssize(owes_); ++host) {
      if (owes_[host]) hosts.push_back(host);
    }
    return hosts;
  }

 private:
  bool Set(HostId host, bool owes) {
    if (owes_[host] == owes) return false;
    owes_[host] = owes;
    count_ += owes ? 1 : -1;
    return true;
  }

  std::vector<bool> owes_;
  int count_ = 0;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_OUTBOX_H_
