// Debian's Abseil and gRPC are built without ThreadSanitizer, which therefore cannot see their
// locks and queues, and would report all that those guard. These definitions come before the
// libraries', and tell it of them.

#include <dlfcn.h>
#include <grpc/grpc.h>
#include <grpcpp/support/server_callback.h>

#include <mutex>
#include <thread>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"

extern "C" {
void TsanAcquire(const void* address) __asm__("__tsan_acquire");
void TsanRelease(const void* address) __asm__("__tsan_release");
}

namespace {

template <typename Function>
Function* Original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

// It keeps its graph under a lock that cannot be reached from here.
[[gnu::constructor]] void TurnDeadlockDetectionOff() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

grpc_event Acquired(grpc_event event) {
  if (event.type == GRPC_OP_COMPLETE) TsanAcquire(event.tag);
  return event;
}

}  // namespace

// The last copy of an error frees its text, after the other threads' copies have let go of it.
void absl::Status::UnrefNonInlined(uintptr_t rep) {
  static auto* const original =
      Original<void(uintptr_t)>("_ZN4absl7debian36Status15UnrefNonInlinedEm");
  static auto* const in_order = new std::mutex;
  const std::scoped_lock lock(*in_order);
  original(rep);
}

void absl::Mutex::Lock() {
  static auto* const original = Original<void(Mutex*)>("_ZN4absl7debian35Mutex4LockEv");
  original(this);
  TsanAcquire(this);
}

bool absl::Mutex::TryLock() {
  static auto* const original = Original<bool(Mutex*)>("_ZN4absl7debian35Mutex7TryLockEv");
  if (!original(this)) return false;
  TsanAcquire(this);
  return true;
}

void absl::Mutex::Unlock() {
  static auto* const original = Original<void(Mutex*)>("_ZN4absl7debian35Mutex6UnlockEv");
  TsanRelease(this);
  original(this);
}

bool absl::Mutex::AwaitWithTimeout(const Condition& cond, Duration timeout) {
  static auto* const original = Original<bool(Mutex*, const Condition&, Duration)>(
      "_ZN4absl7debian35Mutex16AwaitWithTimeoutERKNS0_9ConditionENS0_8DurationE");
  // The library tests the condition under the lock, on whichever thread last had that.
  const auto holds = [&] {
    TsanAcquire(this);
    const bool result = cond.Eval();
    TsanRelease(this);
    return result;
  };
  TsanRelease(this);
  const bool result = original(this, Condition(&holds), timeout);
  TsanAcquire(this);
  return result;
}

void absl::CondVar::Wait(Mutex* mu) {
  static auto* const original =
      Original<void(CondVar*, Mutex*)>("_ZN4absl7debian37CondVar4WaitEPNS0_5MutexE");
  TsanRelease(mu);
  original(this, mu);
  TsanAcquire(mu);
}

bool absl::CondVar::WaitWithDeadline(Mutex* mu, Time deadline) {
  static auto* const original = Original<bool(CondVar*, Mutex*, Time)>(
      "_ZN4absl7debian37CondVar16WaitWithDeadlineEPNS0_5MutexENS0_4TimeE");
  TsanRelease(mu);
  const bool timed_out = original(this, mu, deadline);
  TsanAcquire(mu);
  return timed_out;
}

void absl::Notification::Notify() {
  static auto* const original =
      Original<void(Notification*)>("_ZN4absl7debian312Notification6NotifyEv");
  TsanRelease(this);
  original(this);
}

void absl::Notification::WaitForNotification() const {
  static auto* const original =
      Original<void(const Notification*)>("_ZNK4absl7debian312Notification19WaitForNotificationEv");
  original(this);
  TsanAcquire(this);
}

// What precedes the start of an operation precedes its completion.
grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static auto* const original = Original<decltype(grpc_call_start_batch)>("grpc_call_start_batch");
  TsanRelease(tag);
  return original(call, ops, nops, tag, reserved);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  static auto* const original =
      Original<decltype(grpc_completion_queue_next)>("grpc_completion_queue_next");
  return Acquired(original(cq, deadline, reserved));
}

grpc_event grpc_completion_queue_pluck(grpc_completion_queue* cq, void* tag, gpr_timespec deadline,
                                       void* reserved) {
  static auto* const original =
      Original<decltype(grpc_completion_queue_pluck)>("grpc_completion_queue_pluck");
  return Acquired(original(cq, tag, deadline, reserved));
}

// The library hands this to its executor, by a way that cannot be reached from here.
void grpc::internal::ServerCallbackCall::ScheduleOnDone(bool inline_ondone) {
  TsanAcquire(&callbacks_outstanding_);
  if (inline_ondone) return CallOnDone();
  std::thread([this] { CallOnDone(); }).detach();
}
