#ifndef RAILCHECK_CONTROLLER_EXEC_TRACE_PASS_H_
#define RAILCHECK_CONTROLLER_EXEC_TRACE_PASS_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "controller/exec/outbox.h"
#include "controller/model/trace.h"

namespace railcheck {

// Asks agents for one hop of many flows, and matches their answers to the flows. Runs, the watch
// and discovery all trace with it.
class TracePass {
 public:
  TracePass() = default;
  // `blank` has all that the pass's orders share.
  explicit TracePass(v1::TraceOrder blank) : blank_(std::move(blank)) {}

  // `flow` is the caller's number for it. `host` and `rail` are those of its source.
  void Add(int flow, const FlowKey& key, HostId host, int rail, const v1::PortFacts& destination,
           Outbox& outbox, Awaited& awaited);

  bool IsAnsweredBy(const v1::Traced& answer) const { return answer.id() == blank_.id(); }
  // Gives each flow that the agent sent the address that answered, or "". Returns the agent's
  // error, or "".
  std::string Take(HostId host, const v1::Traced& answer,
                   const std::function<void(int flow, const std::string& address)>& on_flow);

 private:
  v1::TraceOrder blank_;
  absl::flat_hash_map<uint64_t, int> peers_;               // By pair of ports.
  std::map<HostId, std::vector<std::vector<int>>> asked_;  // The flows of each peer of each order.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_TRACE_PASS_H_
