// Ring all-reduces, through the agent's protocol.
#include <array>

#include "agent/probe/ring_sums.h"
#include "agent/verbs/problem.h"
#include "tests/agent/two_hosts.h"

namespace railcheck::agent {
namespace {

struct RankResult {
  v1::FlowResult outgoing;
  v1::FlowResult incoming;
};

// Connection N runs from rank N to the next. Each test runs with polling and with events.
class Rings : public TwoHosts, public testing::WithParamInterface<bool> {
 protected:
  Rings() { settings_.set_event_completion(GetParam()); }

  void TearDown() override {
    for (TestAgent& agent : others_) agent.Send("end_run: true");
    TwoHosts::TearDown();
  }

  void Build(uint32_t size, uint32_t chunk_bytes, bool reduce) {
    ranks_ = {&a_, &b_};
    while (ranks_.size() < size)
      ranks_.push_back(&others_.emplace_back(fabric_, ranks_.size() + 1));
    v1::Ring& ring = *end_.mutable_ring();
    ring.set_size(size);
    ring.set_chunk_bytes(chunk_bytes);
    ring.set_reduce(reduce);
    std::vector<v1::ControllerMessage> connects(size);
    for (uint32_t rank = 0; rank < size; ++rank) {
      ring.set_rank(rank);
      const v1::Prepared prepared = PrepareRank(rank);
      for (const v1::Prepared::End& end : prepared.ends()) {
        ASSERT_TRUE(IsFine(end.problem()));
        const uint32_t peer = end.connection() == rank ? (rank + 1) % size : end.connection();
        connects[peer].mutable_connect()->set_round(1);
        v1::Connect::End& wanted = *connects[peer].mutable_connect()->add_ends();
        wanted.set_connection(end.connection());
        wanted.set_peer(end.endpoint());
      }
    }
    for (uint32_t rank = 0; rank < size; ++rank) {
      ranks_[rank]->Send(connects[rank]);
      const v1::Connected connected = ranks_[rank]->Next().connected();
      for (const auto& end : connected.ends()) ASSERT_TRUE(IsFine(end.problem()));
    }
  }

  v1::Prepared PrepareRank(uint32_t rank) {
    ranks_[rank]->Send("survey { rails { selector: 'mlx5_0' } }");
    ranks_[rank]->Next();
    v1::ControllerMessage message;
    v1::Prepare& prepare = *message.mutable_prepare() = prepare_;
    prepare.set_round(1);
    for (const uint32_t connection : {rank, Before(rank)}) {
      v1::Prepare::End& end = *prepare.add_ends() = end_;
      end.set_connection(connection);
      end.set_initiator(connection == rank);
      end.set_flow_label(1);
    }
    ranks_[rank]->Send(message);
    return ranks_[rank]->Next().prepared();
  }

  uint32_t Before(uint32_t rank) const { return (rank + ranks_.size() - 1) % ranks_.size(); }

  void Start(uint32_t rank, uint64_t duration_us = 0) {
    v1::ControllerMessage message = StartOf(v1::PROBE_RING, duration_us);
    message.mutable_start()->mutable_flows(0)->set_connection(rank);
    v1::Start::Flow& incoming = *message.mutable_start()->add_flows();
    incoming.set_id(1);
    incoming.set_connection(Before(rank));
    incoming.set_probe(v1::PROBE_RING);
    ranks_[rank]->Send(message);
  }

  RankResult Report(uint32_t rank) {
    RankResult result;
    const v1::TurnReport report = ranks_[rank]->Next().report();
    EXPECT_EQ(report.flows_size(), 2);
    for (const auto& flow : report.flows())
      (flow.id() == 0 ? result.outgoing : result.incoming) = flow;
    return result;
  }

  // One after another, so that each rank's neighbours outlive it.
  std::vector<RankResult> StopAll() {
    std::vector<RankResult> results;
    results.reserve(ranks_.size());
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      ranks_[rank]->Send("stop { round: 1 }");
      results.push_back(Report(rank));
    }
    return results;
  }

  std::vector<RankResult> RunPast(uint64_t requests) {
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) Start(rank);
    WaitUntil([&] { return a_.nic().requests > requests; });
    return StopAll();
  }

  static void ExpectHealthy(const std::vector<RankResult>& results) {
    for (const RankResult& result : results) {
      EXPECT_TRUE(IsFine(result.outgoing.problem()));
      EXPECT_TRUE(IsFine(result.incoming.problem()));
      EXPECT_GT(result.outgoing.payload_bps(), 0);
      EXPECT_GT(result.outgoing.ring().busy_bps(), 0);
    }
  }

  std::deque<TestAgent> others_;
  std::vector<TestAgent*> ranks_;
};
INSTANTIATE_TEST_SUITE_P(Completion, Rings, testing::Bool(),
                         [](const auto& mode) { return mode.param ? "Event" : "Poll"; });

TEST_P(Rings, OfTwoAddUp) {
  Build(2, 260, /*reduce=*/true);
  const auto results = RunPast(100);
  ExpectHealthy(results);
  for (const RankResult& result : results) EXPECT_GE(result.outgoing.ring().checked(), 49);
}

TEST_P(Rings, OfFiveAddUp) {
  Build(5, 1024, /*reduce=*/true);
  const auto results = RunPast(100);
  ExpectHealthy(results);
  for (const RankResult& result : results) EXPECT_GE(result.outgoing.ring().checked(), 11);
}

TEST_P(Rings, AWrongSumIsCorruptAndStopsNobody) {
  b_.nic().corrupts_offset = 17;
  Build(3, 256, /*reduce=*/true);
  for (const RankResult& result : RunPast(100)) {
    EXPECT_TRUE(Is(result.outgoing.problem(), v1::OUTCOME_CORRUPT, "wrong sums"));
  }
}

TEST_P(Rings, MoveALargeChunkOverAllQueuePairs) {
  settings_.set_queue_pairs(3);
  Build(3, 7 * 8192 + 4, /*reduce=*/false);
  const auto results = RunPast(200);
  ExpectHealthy(results);
  EXPECT_EQ(results[0].outgoing.ring().checked(), 0);
  for (int i = 0; i < 3; ++i) EXPECT_GT(results[0].outgoing.queue_pair_messages(i), 0);
}

TEST_P(Rings, ALargeChunkIsCheckedWhereItLands) {
  b_.nic().corrupts_offset = 8000;
  Build(2, 4 * 8192, /*reduce=*/false);
  const auto results = RunPast(50);
  EXPECT_TRUE(IsFine(results[0].incoming.problem()));
  EXPECT_TRUE(Is(results[1].incoming.problem(), v1::OUTCOME_CORRUPT, "offset 8000"));
}

TEST_P(Rings, WaitForALateRankWithoutRunningOutOfReceives) {
  settings_.set_queue_pairs(1);
  Build(5, 64, /*reduce=*/true);
  for (uint32_t rank = 1; rank < 5; ++rank) Start(rank);
  WaitUntil([&] { return ranks_[4]->nic().requests >= 4; });
  Change([&] {
    for (uint32_t rank = 1; rank < 5; ++rank) EXPECT_EQ(ranks_[rank]->nic().requests, rank);
  });
  Start(0);
  WaitUntil([&] { return a_.nic().requests > 50; });
  ExpectHealthy(StopAll());
}

TEST_P(Rings, AStuckQueuePairHoldsOnlyItsDepthButTheStepIsNotWhole) {
  a_.nic().hangs_at = 1;
  Build(2, 40 * 8192, /*reduce=*/false);
  Start(0);
  Start(1);
  // Its first step, with one extra mark, and the step that the first of `b_` lets it take.
  WaitUntil([&] { return a_.nic().requests == 41 + 40; });
  const auto results = StopAll();
  EXPECT_EQ(results[0].outgoing.queue_pair_messages(0), 0);
  EXPECT_EQ(results[0].outgoing.queue_pair_messages(1), 36 + 40);
  EXPECT_EQ(b_.nic().requests, 41);
  EXPECT_TRUE(Is(results[1].outgoing.problem(), v1::OUTCOME_STALLED, "waiting for the rank"));
}

TEST_P(Rings, ADeadHopStallsAndIsNeverAcknowledged) {
  a_.nic().delivers = 0;
  Build(2, 1024, /*reduce=*/false);
  Start(0, kShortUs);
  const RankResult dead = Report(0);
  EXPECT_TRUE(Is(dead.outgoing.problem(), v1::OUTCOME_STALLED, "had not acknowledged"));
  EXPECT_EQ(dead.outgoing.ring().busy_bps(), 0);
  EXPECT_TRUE(IsFine(dead.incoming.problem()));
}

TEST_P(Rings, HalfARankIsSkippedAndOtherProbesAreRefused) {
  Build(2, 1024, /*reduce=*/false);
  a_.Send(StartOf(v1::PROBE_RING, kShortUs));
  EXPECT_TRUE(Is(a_.Next().report().flows(0).problem(), v1::OUTCOME_SKIPPED, "other connection"));
  a_.Send(StartOf(v1::PROBE_WRITE_BW, kShortUs));
  EXPECT_TRUE(
      Is(a_.Next().report().flows(0).problem(), v1::OUTCOME_SETUP_ERROR, "not prepared for"));
}

TEST_P(Rings, Of512RanksFitInLittleMemory) {
  a_.verbs->memlock_limit = b_.verbs->memlock_limit = 2 << 20;
  Survey();
  v1::Ring& ring = *end_.mutable_ring();
  ring.set_size(512);
  ring.set_chunk_bytes(16 << 20);
  EXPECT_TRUE(IsFine(Prepare(1).b.ends(0).problem()));
  ring.set_chunk_bytes(1024);
  ring.set_reduce(true);
  EXPECT_TRUE(IsFine(Prepare(2).b.ends(0).problem()));
}

TEST_P(Rings, ThatCannotWorkAreRefused) {
  Survey();
  const struct {
    uint32_t rank;
    uint32_t size;
    uint32_t chunk_bytes;
    const char* words;
  } cases[] = {{0, 1, 64, "size is 1"},
               {2, 2, 64, "rank is 2"},
               {0, 2, 0, "multiple of 4"},
               {0, 2, 66, "multiple of 4"},
               {0, 2, 8196, "raise message_size"}};
  uint32_t round = 0;
  for (const auto& test : cases) {
    v1::Ring& ring = *end_.mutable_ring();
    ring.set_rank(test.rank);
    ring.set_size(test.size);
    ring.set_chunk_bytes(test.chunk_bytes);
    ring.set_reduce(true);
    EXPECT_TRUE(Is(Prepare(++round).a.ends(0).problem(), v1::OUTCOME_SETUP_ERROR, test.words));
  }
}

// Two all-reduces in lock step. In step `spoilt`, one bit flips on its way to rank 0.
std::vector<RingSums> AddUp(uint32_t size, uint64_t spoilt) {
  using Chunk = std::array<uint32_t, 3>;
  std::vector<RingSums> ranks;
  ranks.reserve(size);
  v1::Ring ring;
  ring.set_size(size);
  ring.set_chunk_bytes(sizeof(Chunk));
  for (uint32_t rank = 0; rank < size; ++rank) {
    ring.set_rank(rank);
    ranks.emplace_back(ring);
  }
  std::vector<Chunk> arrived(size);
  std::vector<Chunk> sent(size);
  for (uint64_t step = 0; step <= 4 * (size - 1); ++step) {
    for (uint32_t rank = 0; rank < size; ++rank) {
      ranks[rank].Prepare(step, arrived[rank].data(), sent[(rank + 1) % size].data());
    }
    arrived = sent;
    if (step == spoilt) arrived[0][2] ^= 1U << 31;
  }
  return ranks;
}

TEST(RingSumsTest, AreRightAt512Ranks) {
  for (const RingSums& rank : AddUp(512, UINT64_MAX)) {
    ASSERT_TRUE(rank.Verdict().ok()) << rank.Verdict();
    ASSERT_EQ(rank.checked(), 2);
  }
}

TEST(RingSumsTest, ShowAFlippedBitInAnyStep) {
  for (uint64_t step = 0; step < 6; ++step) {
    const RingSums rank = AddUp(4, step)[0];
    EXPECT_EQ(ToProblem(rank.Verdict()).outcome(), v1::OUTCOME_CORRUPT) << step;
    EXPECT_EQ(rank.checked(), 1) << step;
  }
}

}  // namespace
}  // namespace railcheck::agent
