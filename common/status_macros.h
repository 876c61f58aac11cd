#ifndef RAILCHECK_COMMON_STATUS_MACROS_H_
#define RAILCHECK_COMMON_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Returns the absl::Status that `expression` gives, unless it is OK.
#define RETURN_IF_ERROR(expression)                                             \
  do {                                                                          \
    if (absl::Status railcheck_status = (expression); !railcheck_status.ok()) { \
      return railcheck_status;                                                  \
    }                                                                           \
  } while (false)

// Moves the value of an absl::StatusOr into `target`, which may be a declaration, or returns its
// error.
#define ASSIGN_OR_RETURN(target, expression) \
  RAILCHECK_ASSIGN_OR_RETURN(RAILCHECK_CONCAT(railcheck_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define RAILCHECK_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                  \
  if (!result.ok()) return std::move(result).status();         \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define RAILCHECK_CONCAT(a, b) RAILCHECK_CONCAT_EXPANDED(a, b)
#define RAILCHECK_CONCAT_EXPANDED(a, b) a##b

#endif  // RAILCHECK_COMMON_STATUS_MACROS_H_
