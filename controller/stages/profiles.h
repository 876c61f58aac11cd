#ifndef RAILCHECK_CONTROLLER_STAGES_PROFILES_H_
#define RAILCHECK_CONTROLLER_STAGES_PROFILES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// The profile of that name, from the fabric file or built in.
absl::StatusOr<v1::Profile> FindProfile(const v1::FabricSpec& spec, const std::string& name);
std::vector<std::string> ProfileNames(const v1::FabricSpec& spec);

// Whether two messages of settings or limits mean the same. A number that is 0 in `stored` is one
// that its release did not have.
bool MeanTheSame(const google::protobuf::Message& stored, const google::protobuf::Message& now);
// The same for what two profiles measure, and hold it to.
bool MeasureAlike(const v1::Profile& stored, const v1::Profile& now);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_STAGES_PROFILES_H_
