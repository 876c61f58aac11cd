#include "agent/probe/flow.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/verbs/plain_words.h"
#include "agent/verbs/problem.h"

namespace railcheck::agent {

Flow::Flow(Connection& connection, const FlowOrder& order)
    : connection_(connection),
      order_(order),
      event_completion_(connection.settings().event_completion()) {}

void Flow::Begin(Ticks now) {
  if (order_.margin != 0) start_ = now + order_.margin;
  if (order_.duration != 0) {
    end_ = now + order_.duration - order_.margin;
    cutoff_ = now + order_.duration + order_.grace;
  }
  OnBegin(now);
}

void Flow::Stop(Ticks now) {
  OnStop(now);
  end_ = std::min(end_, now);
  cutoff_ = end_ + order_.grace;
}

v1::FlowResult Flow::Interim(Ticks now) {
  v1::FlowResult result;
  result.set_id(order_.id);
  AddInterimFigures(now, result);
  if (failed()) *result.mutable_problem() = ToProblem(TransportFailure());
  return result;
}

v1::FlowResult Flow::Finish() {
  // A refused post or a fatal event can get ahead of the completion that tells the cause.
  while (failed() && failed_status_ == IBV_WC_SUCCESS && !Poll().empty()) continue;
  connection_.Release(/*reusable=*/!failed() && drained());

  v1::FlowResult result;
  result.set_id(order_.id);
  absl::Status status = AddFigures(result);
  if (failed()) status = TransportFailure();
  if (!status.ok()) *result.mutable_problem() = ToProblem(status);
  return result;
}

v1::FlowResult Flow::Miss() {
  connection_.Release(/*reusable=*/true);
  v1::FlowResult result;
  result.set_id(order_.id);
  result.mutable_problem()->set_outcome(v1::OUTCOME_MISSED_TURN);
  return result;
}

Flow::State Flow::Arm() {
  if (armed_) return State::kWaiting;
  if (const int error = ibv_req_notify_cq(connection_.cq(), /*solicited_only=*/0); error != 0) {
    FailCall("arm the completion queue", error);
  }
  armed_ = true;
  return State::kBusy;  // A completion that came before the arming raises no event.
}

void Flow::FailCall(const char* action, int error) {
  if (failed_action_ != nullptr) return;
  failed_action_ = action;
  failed_errno_ = error;
}

void Flow::FailCompletion(int first, int count) {
  for (const ibv_wc& completion : absl::MakeSpan(completions_ + first, completions_ + count)) {
    if (completion.status == IBV_WC_SUCCESS) continue;
    // Flushes are aftermath, though a flushed receive may be queued ahead of its cause.
    if (failed_status_ != IBV_WC_SUCCESS && failed_status_ != IBV_WC_WR_FLUSH_ERR) return;
    failed_status_ = completion.status;
    vendor_error_ = completion.vendor_err;
  }
}

absl::Status Flow::TransportFailure() const {
  if (failed_status_ != IBV_WC_SUCCESS && failed_status_ != IBV_WC_WR_FLUSH_ERR) {
    return CompletionFailure(failed_status_, vendor_error_);
  }
  if (const FatalEvent* fatal = connection_.fatal()) return AsyncFailure(fatal->event());
  if (failed_status_ != IBV_WC_SUCCESS) return CompletionFailure(failed_status_, vendor_error_);
  return absl::InternalError(
      absl::StrCat("cannot ", failed_action_, ": ", ErrorText(failed_errno_)));
}

absl::Status NoTimeToSample() {
  return Failure(v1::OUTCOME_MISSED_TURN, "the turn was over before a sample had been taken");
}

absl::Status CorruptPayload(size_t queue_pair, size_t offset) {
  return Failure(v1::OUTCOME_CORRUPT,
                 absl::StrFormat("the payload on queue pair %d differs from what was sent at "
                                 "offset %d; suspect either end's NIC, PCIe link or memory",
                                 queue_pair, offset));
}

}  // namespace railcheck::agent
