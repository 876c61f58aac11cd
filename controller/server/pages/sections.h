#ifndef RAILCHECK_CONTROLLER_SERVER_PAGES_SECTIONS_H_
#define RAILCHECK_CONTROLLER_SERVER_PAGES_SECTIONS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "controller/ops/fabric_health.h"
#include "controller/server/pages/page_writer.h"
#include "railcheck/v1/operator.pb.h"

namespace railcheck {

// The tables of the controller's pages. With a `most`, a longer one links to its own page.

inline constexpr size_t kAllRows = SIZE_MAX;

// Picks parts by their names.
using PartFilter = std::function<bool(const std::string&)>;

void AddTotals(const Fabric& fabric, const FabricHealth& health, const v1::ControllerStatus& status,
               PageWriter& page);
void AddOpenFindings(const FabricHealth& health, const PartFilter& wanted, size_t most,
                     PageWriter& page);
// Adds nothing if there are none.
void AddHoldsAndDrains(const v1::ControllerStatus& status, const PartFilter& wanted,
                       PageWriter& page);
// The gravest first. The home page leaves out those that are healthy.
void AddHostsByHealth(const Fabric& fabric, const FabricHealth& health, size_t most,
                      PageWriter& page);
// `runs` are the newest.
void AddRuns(const v1::ControllerStatus& status, const std::vector<v1::RunSummary>& runs,
             size_t most, PageWriter& page);
void AddAgents(const v1::ControllerStatus& status, PageWriter& page);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_PAGES_SECTIONS_H_
