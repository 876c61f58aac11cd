#ifndef RAILCHECK_CONTROLLER_STORE_STATE_FOLDER_H_
#define RAILCHECK_CONTROLLER_STORE_STATE_FOLDER_H_

#include <string>

#include "absl/status/status.h"

namespace railcheck {

// Copies the database into a new folder, and writes nothing to `from`. Fails while a controller has
// it.
absl::Status CopyStateFolder(const std::string& from, const std::string& to);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STORE_STATE_FOLDER_H_
