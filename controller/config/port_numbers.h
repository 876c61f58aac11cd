#ifndef RAILCHECK_CONTROLLER_CONFIG_PORT_NUMBERS_H_
#define RAILCHECK_CONTROLLER_CONFIG_PORT_NUMBERS_H_

#include "controller/config/cabling_rows.h"
#include "railcheck/v1/fabric.pb.h"

namespace railcheck {

// Where the cabling counts hosts' ports from 1, as HCA 1 or rail1, writes them as mlx5_0 or rail0.
void RenumberHostPorts(const v1::FabricSpec& spec, CablingRows& rows);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_CONFIG_PORT_NUMBERS_H_
