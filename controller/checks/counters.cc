// Sequence errors and timeouts are not judged here. They rise at the ends of a path for a fault
// anywhere on it, so it takes the probes to say whose they are.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "controller/checks/check.h"
#include "controller/checks/optics.h"
#include "controller/model/nic_traits.h"

namespace railcheck {
namespace {

constexpr char kMendCable[] =
    "Clean and reseat both ends of the cable; if errors go on, replace it or its optics.";

// The counters of a port, or of one member of a bond.
struct Source {
  const v1::FabricSpec& spec;
  Part part;
  const Rises& rises;
  const v1::PortFacts& facts;
  const LinkReloads& reloads;
  double seconds = 0;
};

// A rule records the last two in the sheet itself. Only kSettled leaves nothing more to say.
enum class Result : uint8_t { kNoCounters, kClean, kWarned, kSettled };

Result Tell(Observation defect, Sheet& sheet) {
  const Result result = defect.fails ? Result::kSettled : Result::kWarned;
  sheet.Fail(std::move(defect));
  return result;
}

struct Rule {
  Result (*judge)(const Source&, Sheet&);
  std::initializer_list<const char*> counters;
  // Its counters come from each cable's driver, and not from the RDMA device.
  bool of_cable = true;
  bool essential = false;  // Without them, a hardware NIC's check is unknown.
};

// `whole` takes an Unknown of all the counters for one of the rule's own.
const v1::Unknown* UnreadableAmong(const Rule& rule, const Unknowns& unknowns, bool whole) {
  for (const std::string name : rule.counters) {
    if (const v1::Unknown* unknown = FindUnknown(unknowns, {("counters." + name).c_str()}))
      return unknown;
  }
  return whole ? FindUnknown(unknowns, {"counters", "wires"}) : nullptr;
}

const v1::Unknown* Unreadable(const Rule& rule, const PortView& port, int wire, bool none_read) {
  const v1::Unknown* by_design = nullptr;
  for (const v1::PortFacts* facts : {port.facts, port.after}) {
    const v1::Unknown* unknown = UnreadableAmong(rule, facts->unknowns(), none_read);
    if (unknown == nullptr && rule.of_cable) {
      unknown = wire < facts->wires_size()
                    ? UnreadableAmong(rule, facts->wires(wire).unknowns(), /*whole=*/true)
                    : FindUnknown(facts->unknowns(), {"wires"});
    }
    if (unknown != nullptr && !unknown->by_design()) return unknown;
    if (by_design == nullptr) by_design = unknown;
  }
  return by_design;
}

void Apply(const Rule& rule, const PortView& port, int wire, const Source& source, Sheet& sheet) {
  if (port.after == nullptr) return sheet.NotReread(source.part);
  if (source.rises.was_reset()) return sheet.WasReset(source.part);
  const Result result = rule.judge(source, sheet);
  if (result == Result::kSettled) return;
  if (const v1::Unknown* unknown = Unreadable(rule, port, wire, result == Result::kNoCounters))
    return sheet.Unread(source.part, *unknown);
  for (const std::string name : rule.counters) {
    if (source.rises.WasReadOnce(name))
      return sheet.Unknown(source.part, name + " was read at only one end of the run");
  }
  if (result == Result::kWarned) return;
  if (result == Result::kClean) return sheet.Pass(source.part);
  if (rule.essential && port.is_roce_hardware())
    return sheet.Unknown(source.part, "the driver has no such counter");
  sheet.NotApplicable(source.part);
}

template <const Rule& kRule>
void ForEachSource(const Inventory& inventory, Sheet& sheet) {
  const v1::FabricSpec& spec = inventory.fabric.spec();
  for (const PortView* port : inventory.ports) {
    if (!port->is_up()) {
      sheet.NotApplicable(port->part());
    } else if (!kRule.of_cable || port->wire_rises.size() < 2) {
      Apply(kRule, *port, 0,
            {spec, port->part(), port->rises, *port->facts, inventory.reloads, port->seconds},
            sheet);
    } else {
      for (int i = 0; i < std::ssize(port->wire_rises); ++i)
        Apply(kRule, *port, i,
              {spec, port->PartOf(i), port->wire_rises[i], *port->facts, inventory.reloads,
               port->seconds},
              sheet);
    }
  }
}

// A good link leaves a block uncorrected now and then. Unless the fabric file sets a limit, a few
// errors fail only if more follow.
void WeighReload(const Source& source, Observation& defect, Sheet& sheet) {
  const auto reload = source.reloads.find(source.part.index);
  if (reload == source.reloads.end()) {
    defect.evidence.emplace_back("the link could not be loaded again, to see whether they repeat");
    return sheet.AskForReload(source.part);
  }
  const auto [seconds, errors] = reload->second;
  defect.evidence.push_back(absl::StrFormat("loaded again for %.0f s, it made %s", seconds,
                                            errors > 0 ? Count(errors, "more error") : "no error"));
  if (errors > 0) return;
  defect.fails = false;
  defect.problem += ", which is within its standard and did not repeat";
  defect.action = absl::StrCat("None, unless a later run finds it again. Then: ", kMendCable);
}

Result Errors(const Source& source, Sheet& sheet) {
  const std::optional<double> uncorrected = source.rises.UncorrectedErrors();
  const std::optional<double> crc = source.rises.Of("crc_errors");
  const std::optional<double> ber = source.rises.EffectiveBer();
  if (!uncorrected && !crc) return Result::kNoCounters;
  if (uncorrected > 0 || (crc > 0 && !uncorrected)) {
    Observation defect{{source.part},
                       absl::StrCat("its cable delivered ",
                                    crc > 0 ? Count(crc.value_or(0), "damaged frame")
                                            : Count(uncorrected.value_or(0), "uncorrected error")),
                       kMendCable};
    defect.measures[Quantity::kLinkErrors] =
        PerHour(source.rises.UncorrectedBlocks(), source.seconds);
    if (ber)
      defect.evidence.push_back(absl::StrFormat("the effective bit error rate is %.1e", *ber));
    const v1::Expectations& expect = source.spec.expect();
    defect.fails = !ber || *ber > expect.effective_ber();
    if (source.rises.AreErrorsWithinStandard()) {
      if (defect.fails && !expect.has_effective_ber()) WeighReload(source, defect, sheet);
      if (!defect.fails) sheet.NoteStrayBlocks(source.part, source.rises.UncorrectedBlocks());
    }
    return Tell(std::move(defect), sheet);
  }
  if (crc > 0) {
    // A cut-through switch passes a damaged frame on, to a port whose own cable is good.
    sheet.Warn({{source.part},
                "frames arrived damaged, though the port's own cable made no error",
                "Look for CRC errors on the switches' links.",
                {Count(crc.value_or(0), "CRC error")}});
    return Result::kWarned;
  }
  return Result::kClean;
}

Result Ber(const Source& source, Sheet& sheet) {
  const std::optional<double> ber = source.rises.RawBer();
  const v1::Expectations& expect = source.spec.expect();
  const double limit = RawBerLimit(expect);
  if (!ber) return Result::kNoCounters;
  if (!source.rises.HasEverCounted("corrected_bits")) {
    sheet.CannotShow(source.part,
                     "the count of corrected bits has always been 0, which proves nothing");
    return Result::kSettled;
  }
  if (*ber <= limit) return Result::kClean;
  sheet.Fail(WithMeasure(
      {{source.part},
       absl::StrFormat("its bit error rate before FEC is %.1e, and the limit %.1e", *ber, limit),
       kMendCable},
      Quantity::kRawBer, *ber));
  return Result::kSettled;
}

// For a counter that should not rise at all. A warning has no `quantity`.
Result Still(const Source& source, const char* counter, std::optional<Quantity> quantity,
             Observation defect, Sheet& sheet) {
  const std::optional<double> rise = source.rises.Of(counter);
  if (!rise) return Result::kNoCounters;
  if (*rise == 0) return Result::kClean;
  defect.parts = {source.part};
  defect.evidence = {absl::StrCat(counter, " rose by ", Thousands(*rise))};
  if (quantity) defect.measures[*quantity] = PerHour(*rise, source.seconds);
  return Tell(std::move(defect), sheet);
}

Result Icrc(const Source& source, Sheet& sheet) {
  if (IsBroadcomWithoutTraits(source.facts)) {
    sheet.CannotShow(source.part, "the NIC counts no bad payload checksums");
    return Result::kSettled;
  }
  return Still(source, "icrc_errors", Quantity::kBadChecksums,
               {.problem = "packets arrived with a good frame and a bad payload checksum",
                .action = "A switch or a NIC on the path alters packets: check their memory "
                          "errors, and any header rewriting."},
               sheet);
}

// Some drivers also count frames that were meant for nobody, so alone this is a warning.
Result Discards(const Source& source, Sheet& sheet) {
  if (source.spec.qos().lossless()) {
    return Still(
        source, "discards", std::nullopt,
        {.problem = "the NIC discarded packets",
         .action = "Check PFC on the NIC and its switch port, and the NIC's receive buffers.",
         .fails = false},
        sheet);
  }
  sheet.NotApplicable(source.part);
  return Result::kSettled;
}

Result Storms(const Source& source, Sheet& sheet) {
  return Still(
      source, "pause_storms", Quantity::kPauseStorms,
      {.problem = "the NIC stalled, and paused its switch port until a watchdog stopped it",
       .action = "Look for a hung PCIe link or host memory path: `dmesg`, and the BMC's log."},
      sheet);
}

constexpr Rule kDiscardsRule{Discards, {"discards"}};
constexpr Rule kStormsRule{Storms, {"pause_storms"}};
constexpr Rule kIcrcRule{.judge = Icrc, .counters = {"icrc_errors"}, .of_cable = false};
constexpr Rule kErrorsRule{.judge = Errors,
                           .counters = {"crc_errors", "symbol_errors", "uncorrected_blocks"},
                           .essential = true};
constexpr Rule kBerRule{.judge = Ber, .counters = {"corrected_bits"}, .essential = true};

}  // namespace

std::vector<Check> CounterChecks() {
  return {{"counters.discards",
           "packets that the NICs drop",
           "discards",
           Check::kSetting,
           ForEachSource<kDiscardsRule>,
           {"packet_loss"}},
          {"counters.pause",
           "pause storms",
           "pause_storm",
           Check::kHardware,
           ForEachSource<kStormsRule>,
           {"low_bandwidth", "packet_loss", "discards"}},
          {"counters.icrc",
           "RoCE checksum errors",
           "icrc_errors",
           Check::kSetting,
           ForEachSource<kIcrcRule>,
           {"packet_loss", "corruption"}},
          {"counters.errors",
           "damaged frames at the NICs",
           "link_errors",
           Check::kHardware,
           ForEachSource<kErrorsRule>,
           {"packet_loss", "low_bandwidth", "link_flap", "intermittent"}},
          {"counters.ber",
           "the bit error rate at the NICs",
           "high_ber",
           Check::kHardware,
           ForEachSource<kBerRule>,
           {"packet_loss", "link_flap", "link_errors"}}};
}

}  // namespace railcheck
