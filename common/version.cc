#include "common/version.h"

namespace railcheck {

const char* Version() { return RAILCHECK_VERSION; }

}  // namespace railcheck
