#ifndef RAILCHECK_AGENT_VERBS_PLAIN_WORDS_H_
#define RAILCHECK_AGENT_VERBS_PLAIN_WORDS_H_

#include <infiniband/verbs.h>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "agent/verbs/verbs.h"

namespace railcheck::agent {

// Each gives an error with its outcome, its likely cause and, where there is one, its fix.
absl::Status CompletionFailure(ibv_wc_status status, uint32_t vendor_error);
absl::Status AsyncFailure(ibv_event_type event);

// A failure to `action`, which locks memory, with the errno value `error`.
absl::Status AllocationFailure(Verbs& verbs, absl::string_view action, int error);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_PLAIN_WORDS_H_
