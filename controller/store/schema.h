#ifndef RAILCHECK_CONTROLLER_STORE_SCHEMA_H_
#define RAILCHECK_CONTROLLER_STORE_SCHEMA_H_

#include <string>

#include "absl/status/statusor.h"
#include "controller/store/sqlite.h"

namespace railcheck {

// Opens the database, keeps it to itself, and makes or migrates its tables. One that is damaged or
// newer is refused untouched.
absl::StatusOr<Database> OpenWithSchema(const std::string& path);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_SCHEMA_H_
