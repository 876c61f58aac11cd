#ifndef RAILCHECK_CONTROLLER_REPORT_PORT_INVENTORY_H_
#define RAILCHECK_CONTROLLER_REPORT_PORT_INVENTORY_H_

#include <string>
#include <vector>

#include "controller/report/places.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// What is fitted at each of the last run's ports, with the last light that any of the runs read of
// that module. `fabric` is the last run's.
void AddInventory(const Fabric& fabric, const Places& places, const std::vector<StoredRun>& chain,
                  v1::ReportDetails& details);

std::string InventoryCsv(const v1::Report& report, const v1::ReportDetails& details);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_PORT_INVENTORY_H_
