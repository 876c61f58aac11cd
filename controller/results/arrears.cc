#include "controller/results/arrears.h"

#include <utility>

namespace railcheck {

void Arrears::Add(int stage, Batch batch) {
  if (batch.empty()) return;
  Account& account = stages_[stage];
  for (const Entry& entry : batch) account.owed.Insert(entry.pair.first, entry.pair.second);
  account.waiting.push_back(std::move(batch));
}

std::vector<Arrears::Batch> Arrears::Take(int stage, const std::function<bool(PortId)>& ready) {
  std::vector<Batch> taken;
  const auto account = stages_.find(stage);
  if (account == stages_.end()) return taken;
  for (Batch& batch : account->second.waiting) {
    Batch due;
    std::erase_if(batch, [&](const Entry& entry) {
      if (!ready(entry.pair.first) || !ready(entry.pair.second)) return false;
      due.push_back(entry);
      return true;
    });
    if (!due.empty()) taken.push_back(std::move(due));
  }
  return taken;
}

void Arrears::Settle(int stage, const PortPair& pair) {
  if (const auto account = stages_.find(stage); account != stages_.end())
    account->second.owed.Erase(pair.first, pair.second);
}

PairSet Arrears::OwedPairs() const {
  PairSet all;
  for (const auto& [stage, account] : stages_) all.InsertAll(account.owed);
  return all;
}

}  // namespace railcheck
