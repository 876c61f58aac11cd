#ifndef RAILCHECK_CONTROLLER_STORE_STATE_FOLDER_H_
#define RAILCHECK_CONTROLLER_STORE_STATE_FOLDER_H_

#include <string>

#include "absl/status/status.h"

namespace railcheck {

// Makes the folder and its database, unless they exist. A crash leaves a whole database or none, so
// one that is empty or cut short has lost its runs: that is refused, and stays untouched.
absl::Status PrepareStateFolder(const std::string& folder);

// Copies the database into a new folder, and writes nothing to `from`. Fails while a controller has
// it.
absl::Status CopyStateFolder(const std::string& from, const std::string& to);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_STATE_FOLDER_H_
