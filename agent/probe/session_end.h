#ifndef RAILCHECK_AGENT_PROBE_SESSION_END_H_
#define RAILCHECK_AGENT_PROBE_SESSION_END_H_

#include <cstdint>

#include "absl/status/status.h"
#include "agent/probe/arrival_counter.h"
#include "agent/verbs/connection.h"
#include "railcheck/v1/agent.pb.h"

namespace railcheck::agent {

// The packets of one end of one of the watch's sessions. Nothing in it blocks or keeps time. After
// an error it can only report.
class SessionEnd {
 public:
  // `connection` is two-way and connected, and outlives this.
  SessionEnd(Connection& connection, bool initiator)
      : connection_(connection), initiator_(initiator) {}

  // Sends the initiator's next packet.
  absl::Status Send();
  // Takes what has arrived, which a responder answers, and asks for an event on what comes next.
  absl::Status Drain();
  // Sets the figures, and begins a new round-trip time.
  void Report(v1::WatchReport::Beat& report);

 private:
  // The start of each packet. Times are of the steady clock.
  struct Header {
    uint64_t seed = 0;
    uint64_t number = 0;
    int64_t asked_ns = 0;  // When the initiator sent. 0: the exchange is not to be timed.
    int64_t held_ns = 0;   // By the responder.
  };

  absl::Status Post(Header header);
  absl::Status Receive(const ibv_wc& completion, int64_t found_ns, bool timely);

  Connection& connection_;
  const bool initiator_;
  ArrivalCounter tally_;
  uint64_t numbered_ = 0;
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  int64_t round_trip_ns_ = 0;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_PROBE_SESSION_END_H_
