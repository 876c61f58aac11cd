#ifndef RAILCHECK_CONTROLLER_REPORT_RAIL_MATRICES_H_
#define RAILCHECK_CONTROLLER_REPORT_RAIL_MATRICES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "controller/results/pair_causes.h"
#include "controller/results/stored_run.h"
#include "controller/store/store.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// The pairs of each rail, for the heatmaps.
class RailMatrices {
 public:
  // Of the report's ports. `fabric` must outlive this.
  RailMatrices(const Fabric& fabric, const v1::Report& report);

  // The runs of a chain, in order. `index` counts them from 0.
  absl::Status Fold(Store& store, const StoredRun& run, int index);

  // Only the rails on which some pair was measured.
  void AddTo(v1::ReportDetails& details) const;

 private:
  enum State : uint8_t { kUntested, kGood, kShared, kBad };
  struct Cell {
    uint16_t value = 0;
    State state = kUntested;
    uint8_t run = 0;
    uint16_t cause = 0;   // As details.proto has it.
    uint8_t gravity = 0;  // A cell of several pairs shows the gravest.
  };
  struct Rail {
    v1::RailMatrix heading;
    int side = 0;
    std::vector<Cell> bandwidth;  // Both are empty until a pair is measured.
    std::vector<Cell> latency;
  };

  static Cell CellOf(State state, int run, const PairCauses::Cause& cause);
  void NoteLimit(PortId port, bool duplex, double bps);
  void Put(PortId src, PortId dst, v1::Probe probe, double figure, Cell cell);
  static std::string Planes(const std::vector<Cell>& cells);
  static std::string CausePlanes(const std::vector<Cell>& cells);

  const Fabric& fabric_;
  const PairCauses causes_;
  std::vector<int> place_;  // By port: its row and column, or kNone.
  std::map<int, Rail> rails_;
  bool is_coarse_ = false;  // Some rail's cells hold several pairs.
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_RAIL_MATRICES_H_
