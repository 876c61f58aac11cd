// Sequence errors and timeouts are not judged here. They rise at the ends of a path for a fault
// anywhere on it, so it takes the probes to say whose they are.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "controller/judge/checks/check.h"

namespace railcheck {
namespace {

constexpr double kRawBerLimit = 1e-5;

constexpr char kMendCable[] =
    "Clean and reseat both ends of the cable; if errors go on, replace it or its optics.";

// The counters of a port, or of one member of a bond.
struct Source {
  const v1::Expectations& expect;
  bool lossless = false;
  Part part;
  const Rises& rises;
};

// Returns false if the source has none of the counters that it needs.
using Rule = bool (*)(const Source&, Sheet&);

void Apply(Rule rule, const PortView& port, int wire, const Source& source, Sheet& sheet) {
  if (port.after == nullptr) return sheet.NotReread(source.part);
  if (source.rises.was_reset())
    return sheet.Unknown(source.part, "the counters were reset during the run");
  if (rule(source, sheet)) return;
  for (const v1::PortFacts* facts : {port.facts, port.after}) {
    const v1::Unknown* unknown = FindUnknown(facts->unknowns(), {"counters"});
    if (unknown == nullptr && wire < facts->wires_size())
      unknown = FindUnknown(facts->wires(wire).unknowns(), {"counters"});
    if (unknown != nullptr)
      return sheet.Unknown(source.part, unknown->reason(), unknown->privilege());
  }
  sheet.NotApplicable(source.part);
}

template <Rule kRule, bool kByMember>
void ForEachSource(const Inventory& inventory, Sheet& sheet) {
  const bool lossless = inventory.fabric.spec().qos().lossless();
  for (const PortView* port : inventory.ports) {
    if (!port->is_up()) {
      sheet.NotApplicable(port->part());
    } else if (!kByMember || port->wire_rises.size() < 2) {
      Apply(kRule, *port, 0, {inventory.expect(), lossless, port->part(), port->rises}, sheet);
    } else {
      for (int i = 0; i < std::ssize(port->wire_rises); ++i)
        Apply(kRule, *port, i, {inventory.expect(), lossless, port->PartOf(i), port->wire_rises[i]},
              sheet);
    }
  }
}

bool Errors(const Source& source, Sheet& sheet) {
  const std::optional<double> uncorrected = source.rises.UncorrectedErrors();
  const std::optional<double> crc = source.rises.Of("crc_errors");
  const std::optional<double> ber = source.rises.EffectiveBer();
  if (!uncorrected && !crc) return false;
  if (uncorrected > 0 || (crc > 0 && !uncorrected)) {
    Defect defect{{source.part},
                  absl::StrCat("its cable delivered ",
                               crc > 0 ? Count(crc.value_or(0), "damaged frame")
                                       : Count(uncorrected.value_or(0), "uncorrected error")),
                  kMendCable};
    if (ber)
      defect.evidence.push_back(absl::StrFormat("the effective bit error rate is %.1e", *ber));
    defect.fails = !ber || *ber > source.expect.effective_ber();
    sheet.Fail(std::move(defect));
  } else if (crc > 0) {
    // A cut-through switch passes a damaged frame on, to a port whose own cable is good.
    sheet.Warn({{source.part},
                "frames arrived damaged, though the port's own cable made no error",
                "Look for CRC errors on the switches' links.",
                {Count(crc.value_or(0), "CRC error")}});
  } else {
    sheet.Pass(source.part);
  }
  return true;
}

bool Ber(const Source& source, Sheet& sheet) {
  const std::optional<double> ber = source.rises.RawBer();
  const double limit = source.expect.has_raw_ber() ? source.expect.raw_ber() : kRawBerLimit;
  if (ber > limit) {
    sheet.Fail({{source.part},
                absl::StrFormat("its bit error rate before FEC is %.1e, and the limit %.1e",
                                ber.value_or(0), limit),
                kMendCable});
  } else if (ber) {
    sheet.Pass(source.part);
  }
  return ber.has_value();
}

// For a counter that should not rise at all.
bool Still(const Source& source, const char* counter, Defect defect, Sheet& sheet) {
  const std::optional<double> rise = source.rises.Of(counter);
  if (!rise) return false;
  if (*rise == 0) {
    sheet.Pass(source.part);
    return true;
  }
  defect.parts = {source.part};
  defect.evidence = {absl::StrCat(counter, " rose by ", Thousands(*rise))};
  sheet.Fail(std::move(defect));
  return true;
}

bool Icrc(const Source& source, Sheet& sheet) {
  return Still(source, "icrc_errors",
               {.problem = "packets arrived with a good frame and a bad payload checksum",
                .action = "A switch or a NIC on the path alters packets: check their memory "
                          "errors, and any header rewriting."},
               sheet);
}

// Some drivers also count frames that were meant for nobody, so alone this is a warning.
bool Discards(const Source& source, Sheet& sheet) {
  if (source.lossless) {
    return Still(
        source, "discards",
        {.problem = "the NIC discarded packets",
         .action = "Check PFC on the NIC and its switch port, and the NIC's receive buffers.",
         .fails = false},
        sheet);
  }
  sheet.NotApplicable(source.part);
  return true;
}

bool Storms(const Source& source, Sheet& sheet) {
  return Still(
      source, "pause_storms",
      {.problem = "the NIC stalled, and paused its switch port until a watchdog stopped it",
       .action = "Look for a hung PCIe link or host memory path: `dmesg`, and the BMC's log."},
      sheet);
}

}  // namespace

std::vector<Check> CounterChecks() {
  return {{"counters.discards",
           "discards",
           Check::kSetting,
           ForEachSource<Discards, false>,
           {"packet_loss"}},
          {"counters.pause",
           "pause_storm",
           Check::kHardware,
           ForEachSource<Storms, false>,
           {"low_bandwidth", "packet_loss", "discards"}},
          {"counters.icrc",
           "icrc_errors",
           Check::kSetting,
           ForEachSource<Icrc, false>,
           {"packet_loss", "corruption"}},
          {"counters.errors",
           "link_errors",
           Check::kHardware,
           ForEachSource<Errors, true>,
           {"packet_loss", "low_bandwidth", "link_flap"}},
          {"counters.ber",
           "high_ber",
           Check::kHardware,
           ForEachSource<Ber, true>,
           {"packet_loss", "link_flap", "link_errors"}}};
}

}  // namespace railcheck
