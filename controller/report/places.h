#ifndef RAILCHECK_CONTROLLER_REPORT_PLACES_H_
#define RAILCHECK_CONTROLLER_REPORT_PLACES_H_

#include <string>
#include <utility>
#include <vector>

#include "controller/results/hardware.h"
#include "controller/topology/switch_index.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// Where a technician finds each part, and what is fitted there.
class Places {
 public:
  // `fabric` must outlive this.
  Places(const Fabric& fabric, const v1::SwitchReading& switches, HardwareList hardware)
      : fabric_(fabric), switches_(fabric, switches), hardware_(std::move(hardware)) {}

  // With only the fields that tell of the place. A bond has one for each cable. A part that the
  // fabric lacks has one that is empty.
  std::vector<v1::Repair> Of(const std::string& part) const;
  std::vector<v1::Repair> Of(const Part& part) const;

  const v1::Hardware& HardwareAt(PortId port) const;

 private:
  std::vector<v1::Repair> OfPort(const Part& part) const;
  v1::Repair AtNode(const std::string& node, const std::string& end) const;
  void SetCable(int index, const std::string& near, v1::Repair& place) const;
  std::string SerialAt(const v1::CableSpec::End& end) const;

  const Fabric& fabric_;
  const SwitchIndex switches_;
  const HardwareList hardware_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_PLACES_H_
