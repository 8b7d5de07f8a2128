#include "runtime/engine/engine.h"

#include "runtime/base/failure.h"
#include "runtime/base/process.h"
#include "runtime/base/recent_cache.h"
#include "runtime/base/thread_pool.h"
#include "runtime/plan/node_order.h"
#include "runtime/plan/strands.h"
#include "sanitizers/gtest/under_schedules.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

using Seam = std::shared_ptr<Threading>;
using absl::StatusCode;

auto Work(std::function<void()> body, const absl::Status& result = absl::OkStatus()) {
  return [action = std::move(body), outcome = Failure(result)](TaskContext&) {
    action();
    return outcome.status();
  };
}

// Blocks until it has been opened `count` times.
class Gate {
 public:
  explicit Gate(Threading& threading, int count = 1)
      : monitor_(threading.NewMonitor()), closed_(count) {}
  void Open() {
    const MonitorLock lock(*monitor_);
    --closed_;
    monitor_->NotifyAll();
  }
  void Pass() {
    const MonitorLock lock(*monitor_);
    while (closed_ > 0) monitor_->Wait();
  }

 private:
  const std::unique_ptr<Monitor> monitor_;
  int closed_;
};

class EveryEngine : public ::testing::TestWithParam<Placement> {
 protected:
  static std::shared_ptr<Engine> Make(const Seam& threading) {
    return Engine::Create(threading, {.placement = GetParam(), .workers = 2, .streams = 2}).value();
  }
};

TEST_P(EveryEngine, ReadersSeeTheWriteBeforeThemAndNotTheOneAfter) {
  UnderSchedules(20, [](const Seam& threading) {
    const auto engine = Make(threading);
    const auto resource = engine->NewResource();
    int value = 0;
    std::array<int, 2> seen = {};
    engine->Submit({.writes = {resource}, .work = Work([&] { value = 1; })});
    for (uint32_t i = 0; i < 2; ++i)
      engine->Submit({.reads = {resource}, .work = Work([&, i] { seen[i] = value; }), .stream = i});
    const Completion last = engine->Submit(
        {.reads = {resource}, .writes = {resource, resource}, .work = Work([&] { value = 2; })});
    ASSERT_THAT(last.Wait(), IsOk());
    EXPECT_THAT(seen, ElementsAre(1, 1));
  });
}

TEST_P(EveryEngine, AnExhaustedHeapFailsOnlyItsWork) {
  struct Entry {
    size_t bytes() const { return 1; }
  };
  using Built = absl::StatusOr<std::shared_ptr<const Entry>>;
  UnderSchedules(20, [](const Seam& threading) {
    const auto engine = Make(threading);
    RecentCache<Entry> cache(std::make_shared<CacheBudget>(*threading, 100), 1);
    // The exception comes from any thread of a parallel loop, while a cache builds an entry.
    const auto build = [&](int failing_part) {
      return engine->Submit({.work = [&, failing_part](TaskContext&) {
        const auto in_parts = [&](const auto& /*others*/) -> Built {
          engine->pool().ParallelFor(3, [&](int part) {
            if (part == failing_part) throw std::bad_alloc();
          });
          return std::make_shared<Entry>();
        };
        return cache.FindOrBuild("key", in_parts).status();
      }});
    };
    for (int part = 0; part < 3; ++part)
      EXPECT_TRUE(HasReason(build(part).Wait(), reasons::kMemoryLimit));
    EXPECT_THAT(build(-1).Wait(), IsOk());
  });
}

TEST_P(EveryEngine, AnErrorReachesDependentsAndStaysWhileOtherWorkGoesOn) {
  UnderSchedules(10, [](const Seam& threading) {
    const auto engine = Make(threading);
    const auto source = engine->NewResource();
    const auto bad = engine->NewResource();
    const auto derived = engine->NewResource();
    const auto never = [] { ADD_FAILURE() << "a dependent of a failed task ran"; };
    engine->Submit({.reads = {source}, .writes = {bad}, .work = Work([] {}, Invalid("first"))});
    engine->Submit({.reads = {bad}, .writes = {derived}, .work = Work(never)});
    for (int i = 0; i < 2; ++i)
      EXPECT_THAT(engine->Submit({.writes = {derived}, .work = Work(never)}).Wait(),
                  IsInvalid("first"));
    EXPECT_THAT(engine->Submit({.writes = {source}, .work = Work([] {})}).Wait(), IsOk());
  });
}

TEST_P(EveryEngine, DrainingFinishesWorkAndRefusesMore) {
  UnderSchedules(10, [](const Seam& threading) {
    const auto engine = Make(threading);
    const auto resource = engine->NewResource();
    int count = 0;
    for (int i = 0; i < 3; ++i)
      engine->Submit({.writes = {resource}, .work = Work([&] { ++count; })});
    engine->Close(Unfinished::kDrain);
    EXPECT_EQ(count, 3);
    EXPECT_THAT(engine->Submit({.work = Work([] {})}).Wait(),
                StatusIs(StatusCode::kFailedPrecondition, "closed"));
  });
}

TEST_P(EveryEngine, MayBeDroppedByItsOwnTask) {
  UnderSchedules(20, [](const Seam& threading) {
    Gate dropped(*threading);
    auto engine = Make(threading);
    engine->Submit({.work = Work([&, owner = engine]() mutable {
                      owner.reset();
                      dropped.Open();
                    })});
    engine.reset();
    dropped.Pass();
    JoinAbandonedThreads();
  });
}

TEST_P(EveryEngine, RefusesAResourceOfAnotherEngine) {
  const auto engine = Make(SystemThreading());
  EXPECT_THAT(
      engine->Submit({.reads = {Make(SystemThreading())->NewResource()}, .work = Work([] {})})
          .Wait(),
      IsInvalid("another runtime"));
}

INSTANTIATE_TEST_SUITE_P(
    , EveryEngine, ::testing::Values(Placement::kInline, Placement::kPooled, Placement::kPerDevice),
    [](const auto& test) { return absl::StrCat(static_cast<int>(test.param)); });

TEST(Future, TimesOutAndIsCancelledWithoutWaitingForItsTurn) {
  UnderSchedules(10, [](const Seam& threading) {
    Gate gate(*threading);
    const auto engine = Engine::Create(threading, {}).value();
    const Completion blocker = engine->Submit({.work = Work([&] { gate.Pass(); })});
    const Completion queued =
        engine->Submit({.work = Work([] { ADD_FAILURE() << "it was cancelled"; })});
    const absl::Duration start = threading->Now();
    EXPECT_THAT(queued.Wait(absl::Hours(1)), StatusIs(StatusCode::kDeadlineExceeded, "1h"));
    EXPECT_GE(threading->Now() - start, absl::Hours(1));
    queued.Cancel();
    EXPECT_TRUE(queued.ready());
    gate.Open();
    EXPECT_THAT(blocker.Wait(), IsOk());
    blocker.Cancel();
    EXPECT_THAT(blocker.Wait(), IsOk());
    EXPECT_THAT(queued.Wait(), StatusIs(StatusCode::kCancelled, "cancelled"));
  });
}

TEST(Engine, RefusesCountsOutOfRange) {
  EXPECT_THAT(Engine::Create(SystemThreading(), {.threads = -1}),
              IsInvalid("expected 1 to 1024 threads"));
  EXPECT_THAT(Engine::Create(SystemThreading(), {.streams = 0}),
              IsInvalid("expected 1 to 1024 streams"));
}

// Holds each launch until two have begun, and counts how many are ever in progress.
class Rendezvous final : public KernelObserver {
 public:
  explicit Rendezvous(Threading& threading) : gate_(threading, 2), inside_(threading) {}
  absl::Status BeforeLaunch(const KernelCall&) override {
    EXPECT_LT(inside_.Add(1), 2);
    gate_.Open();
    gate_.Pass();
    return absl::OkStatus();
  }
  void AfterLaunch(const KernelCall&, const absl::Status&) override { inside_.Add(-1); }

 private:
  Gate gate_;
  AtomicCounter inside_;
};

TEST(Branches, RunAtOnceButOnNoMoreThreadsThanThereAreCores) {
  const Graph graph =
      ParseGraph("g (float[2] x) => (a, b, c) { a = Relu (x)\n b = Tanh (x)\n c = Sigmoid (x) }");
  for (const Placement engine : {Placement::kPooled, Placement::kPerDevice}) {
    UnderSchedules(20, [&](const Seam& threading) {
      const auto runtime = MakeRuntime({.threads = 2,
                                        .engine = engine,
                                        .streams = 2,
                                        .threading = threading,
                                        .observer = std::make_shared<Rendezvous>(*threading)});
      EXPECT_THAT(Session::Compile(runtime, graph).value()->Run({{"x", Floats({2}, {1, 2})}}),
                  IsOk());
    });
  }
}

TEST(Submit, AFutureKeepsItsWorkGoingWhenAllElseIsDropped) {
  const Graph graph = ParseGraph("g (float[2] x) => (y) { y = Relu (x) }");
  UnderSchedules(10, [&](const Seam& threading) {
    const auto future = Session::Compile(MakeRuntime({.threads = 1, .threading = threading}), graph)
                            .value()
                            ->Submit({{"x", Floats({2}, {-1, 2})}});
    EXPECT_THAT(future.Get().value(), ElementsAre(Floats({2}, {0, 2})));
  });
}

TEST(Submit, QueuedRunsHoldNoArena) {
  const Graph graph = ParseGraph(
      "g (float[50,20] x) => (y) { a = Relu (x)\n b = Tanh (x)\n c = Add (a, b)\n y = ReduceSum "
      "(c) }");
  const TensorMap inputs = {{"x", MakeFilled(SmallType(DType::kFloat32, {50, 20}), {}).value()}};
  UnderSchedules(10, [&](const Seam& threading) {
    const auto runtime = MakeRuntime({.threads = 1, .workers = 2, .threading = threading});
    const auto session = Session::Compile(runtime, graph).value();
    ASSERT_THAT(session->Run(inputs), IsOk());
    const size_t one_run = runtime->memory_stats().peak_bytes;
    for (int i = 0; i < 20; ++i) session->Submit(inputs);
    runtime->Close(Unfinished::kDrain);
    EXPECT_LE(runtime->memory_stats().peak_bytes, 3 * one_run);
  });
}

// Counts launches.
class Counter final : public KernelObserver {
 public:
  explicit Counter(Threading& threading) : launches(threading) {}
  absl::Status BeforeLaunch(const KernelCall&) override {
    launches.Add(1);
    return absl::OkStatus();
  }

  AtomicCounter launches;
};

TEST(Close, StartsNoFurtherNodeOfASession) {
  const Graph graph =
      ParseGraph("g (float[2] x) => (y) { a = Relu (x)\n b = Tanh (a)\n y = Sigmoid (b) }");
  UnderSchedules(100, [&](const Seam& threading) {
    const auto counter = std::make_shared<Counter>(*threading);
    const auto runtime = MakeRuntime(
        {.threads = 1, .engine = Placement::kInline, .threading = threading, .observer = counter});
    const auto session = Session::Compile(runtime, graph).value();
    auto runner =
        threading
            ->Spawn("runner", [&] { session->Run({{"x", Floats({2}, {1, 2})}}).IgnoreError(); })
            .value();
    session->Close();
    const int64_t before = counter->launches.Load();
    runner.reset();
    EXPECT_LE(counter->launches.Load(), before + 1) << "only a node that had begun may go on";
  });
}

TEST(Strands, SplitAtBranchesButNotAtSkipConnections) {
  EXPECT_EQ(FindStrands({{}, {0}, {1}, {0, 2}, {3}}).size(), 1);
  const std::vector<Strand> diamond = FindStrands({{}, {0}, {0}, {1}, {2, 3}, {4}});
  ASSERT_EQ(diamond.size(), 4);
  EXPECT_THAT(diamond[1].nodes, ElementsAre(1, 3));
  EXPECT_THAT(diamond[3].nodes, ElementsAre(4, 5));
  EXPECT_THAT(diamond[3].after, ::testing::UnorderedElementsAre(1, 2));
}

// The worked example of strands.cc and node_order.cc.
TEST(NodeOrder, OrdersNodesWithinAStrandAndAcrossABarrier) {
  const std::vector<std::vector<int>> predecessors = {{}, {0}, {0}, {1}, {2, 3}, {0, 4}};
  const std::vector<Strand> strands = FindStrands(predecessors);
  ASSERT_EQ(strands.size(), 4);
  EXPECT_THAT(strands[3].nodes, ElementsAre(4, 5));
  const NodeOrder order(predecessors, strands);
  for (const int node : {1, 2, 3})
    EXPECT_EQ(std::pair(order.earliest(node), order.latest(node)), std::pair(1, 3));
  EXPECT_TRUE(order.EndsBefore(1, 3));
  EXPECT_TRUE(order.EndsBefore(2, 4));
  EXPECT_FALSE(order.EndsBefore(1, 2));
  EXPECT_FALSE(order.EndsBefore(2, 3));
}

}  // namespace
}  // namespace temper
