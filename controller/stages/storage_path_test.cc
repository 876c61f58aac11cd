#include "controller/stages/storage_path_test.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/topology/part_names.h"

namespace railcheck {
namespace {

constexpr uint64_t kMostStorageBytes = uint64_t{16} << 30;
constexpr double kUncrowdedShare = 0.85;
constexpr char kStorageCorruption[] = "storage_corruption";

}  // namespace

// Caches and write buffers take seconds to fill.
uint64_t StoragePassMicros(const v1::Stage& stage) {
  return stage.probe().short_screens() ? 5'000'000
                                       : std::max<uint64_t>(stage.probe().duration_us(), 1'000'000);
}

StoragePathTest::StoragePathTest(const WorkloadContext& context, const v1::StoragePath& path)
    : context_(context),
      path_(path),
      roster_(context, context.scope.AllHosts(), 0),
      waiting_(roster_.hosts().begin(), roster_.hosts().end()) {}

StoragePathTest::Rates StoragePathTest::MedianOf(const std::vector<Rates>& all) {
  Rates medians{};
  for (size_t i = 0; i < medians.size(); ++i) {
    std::vector<double> column;
    column.reserve(all.size());
    for (const Rates& rates : all) column.push_back(rates[i]);
    medians[i] = Median(std::move(column));
  }
  return medians;
}

void StoragePathTest::BeginNextPhase() {
  phase_ = static_cast<Phase>(static_cast<int>(phase_) + 1);
  std::set<HostId> doubted;
  for (const HostDefect& defect : Defects()) doubted.insert(defect.seen.parts.front().index);
  if (phase_ == Phase::kRepeats) {
    waiting_.assign(doubted.begin(), doubted.end());
    batch_size_ = 1;
  } else if (phase_ == Phase::kTogether) {
    for (const auto& [host, storage] : best_) {
      if (!failed_.contains(host)) waiting_.push_back(host);
    }
    batch_size_ = waiting_.size();
    if (batch_size_ == 1) waiting_.clear();
  } else if (phase_ == Phase::kTogetherAgain && together_failed_) {
    for (const auto& [host, storage] : best_) waiting_.push_back(host);
    batch_size_ = waiting_.size();
    together_.clear();
  }
}

Step StoragePathTest::Next() {
  running_.clear();
  while (running_.empty() && phase_ != Phase::kOver) {
    if (waiting_.empty()) BeginNextPhase();
    if (!waiting_.empty()) roster_.DropAbsent();
    for (; !waiting_.empty() && running_.size() < batch_size_; waiting_.pop_front()) {
      if (roster_.hosts().contains(waiting_.front())) running_.push_back(waiting_.front());
    }
  }
  Step step;
  for (const HostId host : running_) {
    v1::HostTest test = roster_.BlankTest(host);
    test.clear_gpus();
    v1::HostTest::Storage& order = *test.mutable_storage();
    order.set_path(path_.path());
    order.set_duration_us(StoragePassMicros(context_.stage));
    // Each host keeps to a quarter of what it sees free, and so must all together.
    order.set_most_bytes(free_bytes_ == 0
                             ? kMostStorageBytes
                             : std::min(kMostStorageBytes, free_bytes_ / 4 / running_.size()));
    test.set_patience_us(test.patience_us() + order.duration_us());
    test.set_deadline_us(5 * test.patience_us());
    step.host_tests.push_back({{host, std::move(test)}});
  }
  return step;
}

void StoragePathTest::Note(const v1::HostTestResults& results) {
  std::map<HostId, Result::Storage> batch;
  for (const HostId host : running_) {
    const Result& result = results.by_host().at(host);
    if (roster_.Excuses(host, result)) {
      if (phase_ < Phase::kTogether) waiting_.push_back(host);
      continue;
    }
    if (phase_ != Phase::kBatches) repeated_.insert(host);
    if (result.ending() == Result::ENDING_DONE) {
      batch[host] = result.storage();
      passed_last_.insert(host);
      if (phase_ >= Phase::kTogether) together_.push_back(RatesOf(result.storage()));
      if (result.storage().place() == Result::Storage::PLACE_REMOTE)
        free_bytes_ = result.storage().free_bytes();
    } else {
      if (failed_[host].ending() != Result::ENDING_CORRUPT) failed_[host] = result;
      passed_last_.erase(host);
      together_failed_ |= phase_ == Phase::kTogether;
    }
  }
  if (phase_ >= Phase::kTogether) return;
  SizeNextBatch(batch);
  for (const auto& [host, storage] : batch) {
    Result::Storage& best = best_.try_emplace(host, storage).first->second;
    best.set_read_bps(std::max(best.read_bps(), storage.read_bps()));
    best.set_write_bps(std::max(best.write_bps(), storage.write_bps()));
    best.set_read_iops(std::max(best.read_iops(), storage.read_iops()));
  }
}

void StoragePathTest::SizeNextBatch(const std::map<HostId, Result::Storage>& batch) {
  const auto falls_short = [](const Rates& rates, const Rates& of) {
    return !std::ranges::equal(
        rates, of, [](double own, double other) { return own >= kUncrowdedShare * other; });
  };
  if (phase_ == Phase::kRepeats) {
    // Hosts that gain nothing from having fewer beside them were not crowded.
    const bool gained = std::ranges::any_of(batch, [&](const auto& one) {
      return best_.contains(one.first) &&
             falls_short(RatesOf(best_.at(one.first)), RatesOf(one.second));
    });
    batch_size_ = gained
                      ? 1
                      : std::clamp<size_t>(most_in_a_batch_ / 4, 1,
                                           batch_size_ + (repeated_.size() > 8 ? batch_size_ : 0));
    return;
  }
  std::vector<Rates> remote;
  for (const auto& [host, storage] : batch) {
    if (storage.place() == Result::Storage::PLACE_REMOTE) remote.push_back(RatesOf(storage));
  }
  const Rates median = MedianOf(remote);
  if (remote.size() > 1 && falls_short(median, uncrowded_)) {
    for (const auto& [host, storage] : batch) waiting_.push_back(host);
    batch_size_ = most_in_a_batch_ = std::max<size_t>(running_.size() / 2, 1);
    return;
  }
  std::ranges::transform(uncrowded_, median, uncrowded_.begin(), std::ranges::max);
  // One local drive may be a mount that is missing.
  const size_t growth = remote.empty() && batch.size() > 1 ? 16 : 2;
  batch_size_ = std::min(most_in_a_batch_, growth * batch_size_);
}

HostDefect StoragePathTest::DefectOfFailure(HostId host, const Result& result) const {
  const auto defect = [&](const char* kind, const char* problem, const char* action) {
    return HostDefect{
        kind,
        {{Part::Host(host)}, absl::StrCat(path_.path(), problem), action, {TroubleText(result)}}};
  };
  if (result.ending() == Result::ENDING_CORRUPT)
    return defect(kStorageCorruption, " gives back other bytes than were written",
                  "Keep data off it, and check the drives or servers, the client's version, and "
                  "the host's memory.");
  if (passed_last_.contains(host))
    return TransientDefect(context_, {Part::Host(host)},
                           absl::StrCat(path_.path(), ", ", TroubleText(result)));
  if (result.ending() == Result::ENDING_TIMED_OUT)
    return defect(
        "storage_hung", " hangs",
        "Look for the server or drive that does not answer in the kernel log, and mount it again.");
  return defect("storage_failed", " cannot be used",
                "Check that it is mounted, and see the kernel log.");
}

std::vector<HostDefect> StoragePathTest::Defects() const {
  std::vector<HostDefect> defects;
  defects.reserve(failed_.size());
  for (const auto& [host, result] : failed_) defects.push_back(DefectOfFailure(host, result));

  std::map<std::string, std::vector<Rates>> by_model;
  std::map<std::string, Result::Storage::Place> places;  // The farthest from the root, by model.
  for (const auto& [host, storage] : best_) {
    Result::Storage::Place& place = places[roster_.ModelOf(host)];
    place = std::max(place, storage.place());
  }
  for (const auto& [host, storage] : best_) {
    if (storage.place() == places[roster_.ModelOf(host)])
      by_model[roster_.ModelOf(host)].push_back(RatesOf(storage));
  }
  for (auto& [model, all] : by_model) all = {MedianOf(all)};
  const double share = context_.stage.limits().like_storage();
  for (const auto& [host, storage] : best_) {
    if (storage.place() != places[roster_.ModelOf(host)]) {
      defects.push_back(
          {"storage_not_mounted",
           {{Part::Host(host)},
            absl::StrCat(path_.path(), " is not mounted as on the other hosts"),
            "Mount it, and check /etc/fstab.",
            {storage.place() == Result::Storage::PLACE_ROOT ? "here it is on the root file system"
                                                            : "here it is on a local drive"}}});
      continue;
    }
    const Rates own = RatesOf(storage);
    const Rates& like = by_model[roster_.ModelOf(host)].front();
    Observation slow{
        {Part::Host(host)},
        absl::StrCat(path_.path(), " is slow"),
        "Compare the mount's options, the drives, and the link to the servers with a good host's."};
    for (const int pass : {0, 1}) {
      RateFloor floor;
      floor.RaiseToContract(pass == 0 ? path_.min_read_bps() : path_.min_write_bps(),
                            pass == 0 ? "min_read" : "min_write");
      if (floor.bps == 0) floor.Raise(share, like[pass], "like hosts'");
      if (own[pass] >= floor.bps) continue;
      slow.evidence.push_back(
          absl::StrCat(pass == 0 ? "reads: " : "writes: ", floor.Against(own[pass])));
      KeepWorst({{Quantity::kWorkloadShare, own[pass] / floor.bps}}, slow.measures);
    }
    if (path_.min_read_bps() == 0 && own[2] < share * like[2]) {
      slow.evidence.push_back(absl::StrCat("random reads: ", Thousands(std::llround(own[2])),
                                           " a second, and like hosts have ",
                                           Thousands(std::llround(like[2]))));
      KeepWorst({{Quantity::kWorkloadShare, own[2] / like[2] / share}}, slow.measures);
    }
    if (!slow.evidence.empty()) defects.push_back({"slow_storage", std::move(slow)});
  }
  return defects;
}

void StoragePathTest::AddTo(HostTestOutcome& outcome) const {
  const std::string prefix = path_.path() + ": ";
  outcome.AddGaps(roster_.gaps(), prefix);
  for (HostDefect& defect : Defects()) {
    const HostId host = defect.seen.parts.front().index;
    if (repeated_.contains(host) || defect.kind == kStorageCorruption) {
      outcome.defects.push_back(std::move(defect));
    } else if (roster_.hosts().contains(host)) {
      outcome.gaps[prefix + "a bad result was not tried again"].insert(host);
    }
  }
  // That may be meant, as with a scratch folder.
  const auto is_on_root = [](const auto& one) {
    return one.second.place() == Result::Storage::PLACE_ROOT;
  };
  if (std::ranges::all_of(best_, is_on_root)) {
    for (const auto& [host, storage] : best_)
      outcome.defects.push_back(
          {"storage_not_mounted",
           {{Part::Host(host)},
            absl::StrCat(path_.path(), " is on the root file system, so that is what was measured"),
            "If it should be a file system of its own, mount it.",
            {},
            /*fails=*/false}});
  }
  if (path_.min_read_bps() == 0 || path_.min_write_bps() == 0) {
    const auto measured = std::views::keys(best_);
    outcome.AddHostsWithoutLikes(context_, roster_, {measured.begin(), measured.end()}, prefix);
  }
  std::erase_if(outcome.tested, [&](HostId host) { return !best_.contains(host); });
}

std::string StoragePathTest::AddFigures(v1::WorkloadResult& result) const {
  if (best_.empty()) return absl::StrCat("no host got through ", path_.path());
  const auto add_row = [&](const std::string& subject, const Rates& rates,
                           const std::string& prefix) {
    v1::WorkloadResult::Row& row = *result.add_rows();
    row.set_subject(absl::StrCat(path_.path(), " on ", subject));
    Figures& figures = *row.mutable_figures();
    SetBothRates(figures, "read", rates[0]);
    SetBothRates(figures, "write", rates[1]);
    figures["read_iops"] = std::round(rates[2]);
    for (const auto& [name, value] : figures)
      KeepLeast(*result.mutable_figures(), prefix + name, value);
  };
  const auto words = [](const Rates& rates) {
    return absl::StrCat("reads ", FormatByteRate(rates[0]), ", writes ", FormatByteRate(rates[1]),
                        ", ", Thousands(std::llround(rates[2])), " random reads a second");
  };
  Rates total{};
  for (const Rates& rates : together_)
    std::ranges::transform(total, rates, total.begin(), std::plus());
  if (!together_.empty()) add_row(Count(together_.size(), "host") + " together", total, "total_");
  std::vector<Rates> alone;
  for (const auto& [host, storage] : best_)
    add_row(context_.fabric.host(host).name, alone.emplace_back(RatesOf(storage)), "");
  return absl::StrCat(
      path_.path(), " gives one host ", words(MedianOf(alone)),
      together_.empty() ? "" : absl::StrCat(", and ", together_.size(), " together ", words(total)),
      alone.size() == 1 && path_.min_read_bps() + path_.min_write_bps() == 0
          ? ", with no limit or like host to hold that to"
          : "");
}

}  // namespace railcheck
