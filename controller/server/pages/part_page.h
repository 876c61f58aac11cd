#ifndef RAILCHECK_CONTROLLER_SERVER_PAGES_PART_PAGE_H_
#define RAILCHECK_CONTROLLER_SERVER_PAGES_PART_PAGE_H_

#include <string>

#include "controller/ops/fabric_health.h"
#include "controller/server/pages/page_writer.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// What stands against a part now, what it is cabled to, and its result in each run. `name` is as
// reports write it, or "module:SERIAL".
void AddPartSections(const Fabric& fabric, const FabricHealth& health,
                     const v1::ControllerStatus& status, const std::string& name,
                     const v1::PartHistory& history, PageWriter& page);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_PAGES_PART_PAGE_H_
