#ifndef RAILCHECK_COMMON_VERSION_H_
#define RAILCHECK_COMMON_VERSION_H_

namespace railcheck {

// The version of this build, such as "0.1.0".
const char* Version();

}  // namespace railcheck

#endif  // RAILCHECK_COMMON_VERSION_H_
