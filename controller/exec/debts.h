#ifndef RAILCHECK_CONTROLLER_EXEC_DEBTS_H_
#define RAILCHECK_CONTROLLER_EXEC_DEBTS_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "controller/model/schedule.h"
#include "controller/report/stored_run.h"

namespace railcheck {

// What the stages of earlier runs have not yet shown to work. Ports are those of today's fabric.
class Debts {
 public:
  // The references must outlive this.
  Debts(const Fabric& fabric, const v1::Profile& profile);

  // The oldest run first: a pair's last result stands.
  absl::Status Fold(Store& store, const StoredRun& run);

  // Of a stage that is about ports: it lacks a good result of some probe, in some direction.
  bool OwesPort(int stage, PortId port) const;

  // Of a matrix. A pair that worked badly is excused if one of its ends failed, since that port is
  // tested by itself. If both did, the fault may be the pair's own.
  bool OwesPair(int stage, const PortPair& pair, int failed_ends) const;

 private:
  // Sets of probes, as bits.
  struct PairRecord {
    uint8_t worked = 0;
    uint8_t clean = 0;  // Without loss or delay.
  };
  struct StageRecord {
    uint8_t probes = 0;
    absl::flat_hash_map<uint64_t, PairRecord> pairs;
    std::vector<uint8_t> sent;  // By port.
    std::vector<uint8_t> received;
  };

  void FoldRound(const RoundResult& result, const v1::FabricSpec& spec,
                 const std::vector<PortId>& today);

  const Fabric& fabric_;
  const v1::Profile& profile_;
  std::vector<StageRecord> stages_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_EXEC_DEBTS_H_
