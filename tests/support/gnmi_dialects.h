#ifndef RAILCHECK_TESTS_SUPPORT_GNMI_DIALECTS_H_
#define RAILCHECK_TESTS_SUPPORT_GNMI_DIALECTS_H_

#include <optional>
#include <string>
#include <vector>

#include "gnmi/gnmi.pb.h"
#include "railcheck/v1/switch.pb.h"

namespace railcheck {

// What a platform answers to a path. Unset if it has no such path.
std::optional<std::vector<gnmi::Notification>> AnswerAs(const std::string& platform,
                                                        const v1::SwitchFacts& facts,
                                                        const std::string& target,
                                                        const gnmi::Path& path,
                                                        gnmi::Encoding encoding);

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_GNMI_DIALECTS_H_
