#ifndef RAILCHECK_COMMON_GRPC_STATUS_H_
#define RAILCHECK_COMMON_GRPC_STATUS_H_

#include <grpcpp/support/status.h>

#include <string>

#include "absl/status/status.h"

namespace railcheck {

// The two libraries number their codes alike.
inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string{status.message()}};
}

inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_GRPC_STATUS_H_
