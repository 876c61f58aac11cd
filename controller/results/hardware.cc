#include "controller/results/hardware.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"
#include "controller/topology/neighbour_names.h"

namespace railcheck {

namespace {

void Add(std::string* list, const std::string& item) {
  absl::StrAppend(list, list->empty() ? "" : ", ", Printable(item));
}

v1::Hardware HardwareOf(const v1::HostFacts& host, const v1::PortFacts& port) {
  v1::Hardware hardware;
  hardware.set_model(Printable(host.model()));
  hardware.set_kernel(Printable(host.kernel()));
  hardware.set_device(Printable(port.device()));
  hardware.set_board_id(Printable(port.board_id()));
  hardware.set_firmware(Printable(port.firmware()));
  hardware.set_driver_version(Printable(port.driver_version()));
  for (const v1::WireFacts& wire : port.wires()) {
    if (!wire.module().serial().empty()) {
      Add(hardware.mutable_module_type(),
          absl::StrCat(wire.module().vendor(), " ", wire.module().part()));
      Add(hardware.mutable_module_serial(), wire.module().serial());
    }
    if (wire.has_neighbour()) Add(hardware.mutable_neighbour(), FarEndOf(wire.neighbour()));
  }
  return hardware;
}

}  // namespace

HardwareList HardwareOf(const v1::RunRecord& record) {
  HardwareList list;
  for (const auto& [host, survey] : record.surveys()) {
    for (const v1::Surveyed::Rail& rail : survey.rails())
      list[absl::StrCat("port:", host, "/", rail.rail())] = HardwareOf(survey.host(), rail.facts());
  }
  return list;
}

void Update(HardwareList& list, const HardwareList& later) {
  for (const auto& [part, hardware] : later) list[part].MergeFrom(hardware);
}

HardwareList HardwareOf(const std::vector<StoredRun>& chain) {
  HardwareList list;
  for (const StoredRun& run : chain) Update(list, HardwareOf(run.record));
  return list;
}

std::vector<v1::HardwareChange> ChangesBetween(const HardwareList& before,
                                               const HardwareList& after) {
  const google::protobuf::Descriptor& type = *v1::Hardware::descriptor();
  const google::protobuf::Reflection& fields = *v1::Hardware::GetReflection();
  std::vector<v1::HardwareChange> changes;
  for (const auto& [part, now] : after) {
    const auto then = before.find(part);
    for (int i = 0; i < type.field_count() && then != before.end(); ++i) {
      v1::HardwareChange change;
      change.set_before(fields.GetString(then->second, type.field(i)));
      change.set_after(fields.GetString(now, type.field(i)));
      if (change.before().empty() || change.after().empty() || change.before() == change.after())
        continue;
      change.set_part(part);
      change.set_what(absl::StrReplaceAll(type.field(i)->name(), {{"_", " "}}));
      changes.push_back(std::move(change));
    }
  }
  return changes;
}

}  // namespace railcheck
