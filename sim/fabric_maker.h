#ifndef RAILCHECK_SIM_FABRIC_MAKER_H_
#define RAILCHECK_SIM_FABRIC_MAKER_H_

#include <string>

#include "absl/status/status.h"

namespace railcheck::sim {

// A rail-optimised fabric of 400G ports. The defaults give the reference fabric.
struct Shape {
  int hosts = 512;
  int rails = 8;
  int hosts_per_leaf = 32;
  int spines = 32;  // In each pod. With none, every port is on one switch.
  int links_per_spine = 1;
  int leaves_per_pod = 0;   // If not zero, a third tier joins the pods.
  int cores_per_spine = 1;  // A pod's nth spine is cabled to the nth set of cores.
  int bond_members = 1;
  bool loopbacks = false;  // Switches answer from one address each.
  bool addresses = true;   // Whether the cabling file has any.
  std::string more_keys;   // Lines for the end of the fabric file.
};

// Writes fabric.yaml and cabling.csv. The addresses are labels: nothing is sent to them.
absl::Status WriteFabric(const Shape& shape, const std::string& folder);

}  // namespace railcheck::sim

#endif  // RAILCHECK_SIM_FABRIC_MAKER_H_
