#include <atomic>
#include <new>
#include <thread>

#include "kernels/builtin.h"
#include "kernels/testing/fill.h"
#include "kernels/testing/node_draft.h"
#include "runtime/graph/builder.h"
#include "runtime/memory/system_memory.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

Tensor Filled(Dims dims) {
  return MakeFilled(SmallType(DType::kFloat32, std::move(dims)), {}).value();
}

TEST(Session, RunsABuiltGraphWhoseResultOutlivesEverything) {
  GraphBuilder builder(21);
  builder.AddInput("x", {DType::kFloat32, {{{.symbol = "N"}, {.size = 2}}}})
      .AddConstant("w", Floats({2, 1}, {1, -1}))
      .AddNode("MatMul", {"x", "w"}, {"product"})
      .AddNode("Relu", {"product"}, {"y"})
      .AddOutput("y");
  const std::vector<Tensor> outputs = Session::Compile(MakeRuntime(), builder.Build())
                                          .value()
                                          ->Run({{"x", Floats({2, 2}, {5, 2, 1, 4})}})
                                          .value();
  EXPECT_EQ(outputs[0], Floats({2, 1}, {3, 0}));
}

TEST(Session, KeepsOnlyTheMostRecentPlans) {
  const auto log = std::make_shared<KernelLog>();
  const auto session =
      Session::Compile(MakeRuntime({.observer = log}),
                       ParseGraph("g (float[N] x) => (y) { y = Tanh (x) }"), {.max_plans = 2})
          .value();
  std::vector<int> prepared;
  for (const int64_t size : {1, 2, 1, 3, 1, 2}) {
    EXPECT_EQ(session->Run({{"x", Filled({size})}}).value()[0].dims(), Dims{size});
    prepared.push_back(log->prepared);
  }
  EXPECT_THAT(prepared, ElementsAre(1, 2, 2, 3, 3, 4));
}

TEST(Session, AShapeMayDependOnComputedValues) {
  const auto sum =
      Session::Compile(MakeRuntime(), ParseGraph("g (float[6] x, int64[2] a, int64[2] b) => (y) { "
                                                 "shape = Add (a, b) y = Reshape (x, shape) }"))
          .value();
  const auto run = [&](const Dims& dims) {
    return sum->Run({{"x", Filled({6})}, {"a", IndexTensor(dims)}, {"b", IndexTensor({0, 0})}});
  };
  EXPECT_THAT(run({2, 2}), IsInvalid("cannot reshape float[6] to [2,2]"));
  for (const Dims& dims : {Dims{2, 3}, Dims{3, 2}, Dims{2, 3}})
    EXPECT_EQ(run(dims).value()[0].dims(), dims);
}

// Runs a chain of `count` Reshapes twice. Each takes its shape from the result of the one before.
absl::Status RunLateShapesTwice(int count, const std::shared_ptr<KernelLog>& log) {
  GraphBuilder builder(21);
  const DeclaredType one = {DType::kInt64, {{{.size = 1}}}};
  builder.AddInput("x", one).AddInput("v0", one).AddOutput(absl::StrCat("v", count));
  for (int i = 0; i < count; ++i)
    builder.AddNode("Reshape", {"x", absl::StrCat("v", i)}, {absl::StrCat("v", i + 1)});
  const auto session =
      Session::Compile(MakeRuntime({.observer = log}), builder.Build(), {.max_plans = 1}).value();
  const TensorMap inputs = {{"x", IndexTensor({1})}, {"v0", IndexTensor({1})}};
  ABSL_RETURN_IF_ERROR(session->Run(inputs).status());
  return session->Run(inputs).status();
}

TEST(Session, CachesThePlanAfterEachOfManyComputedShapes) {
  constexpr int kCount = 2000;
  const auto log = std::make_shared<KernelLog>();
  EXPECT_THAT(RunLateShapesTwice(kCount, log), IsOk());
  EXPECT_EQ(log->prepared, kCount);
}

TEST(Session, ListsEveryUnsupportedOperator) {
  EXPECT_THAT(
      Session::Compile(MakeRuntime(),
                       ParseGraph("g (float[2] x) => (y) { a = ImageDecoder (x) y = my.Op (a) }")),
      IsUnsupported("node 'a' (ImageDecoder), node 'y' (my.Op)"));
}

TEST(Session, RefusesAGraphThatPointsOutsideItself) {
  Graph graph = ParseGraph("g (float[2] x) => (y) { y = Relu (x) }");
  graph.nodes[0].inputs[0] = 99;
  EXPECT_THAT(Session::Compile(MakeRuntime(), graph), IsInvalid("not in the graph"));
}

TEST(Session, StaysUsableAfterAFailedRun) {
  const auto session =
      Session::Compile(MakeRuntime(),
                       ParseGraph("g (int64[1] a, int64[1] b) => (y) { y = Div (a, b) }"))
          .value();
  EXPECT_THAT(session->Run({{"a", IndexTensor({7})}, {"b", IndexTensor({0})}}),
              IsInvalid("node 'y' (Div): integer division by zero"));
  EXPECT_EQ(session->Run({{"a", IndexTensor({7})}, {"b", IndexTensor({-2})}}).value()[0],
            IndexTensor({-3}));
}

TEST(Session, GivesTheSameBitsToConcurrentRunsOfDifferentShapes) {
  Graph graph = ParseGraph(
      "g (float[N,8,9,7] x, float[16,8,3,3] w) => (y) { c = Conv (x, w) y = Softmax (c) }");
  const auto session =
      Session::Compile(MakeRuntime({.threads = 2}), graph, {.max_plans = 1}).value();
  const auto run = [&](int64_t batch) {
    return session->Run({{"x", Filled({batch, 8, 9, 7})}, {"w", Filled({16, 8, 3, 3})}}).value()[0];
  };
  std::vector<std::jthread> threads;
  for (const int64_t batch : {1, 2, 3}) {
    threads.emplace_back([&run, batch, alone = run(batch)] {
      for (int i = 0; i < 20; ++i) EXPECT_EQ(run(batch), alone);
    });
  }
}

TEST(Seams, AnObserverSeesTheEndOfAPreparationThatThrows) {
  struct Balance final : KernelObserver {
    absl::Status BeforePrepare(const KernelCall& /*call*/) override {
      ++begun;
      return absl::OkStatus();
    }
    void AfterPrepare(const KernelCall& /*call*/, const absl::Status& /*result*/) override {
      ++ended;
    }
    std::atomic<int> begun = 0, ended = 0;
  };
  const std::shared_ptr<Registry> registry = BuiltinRegistry();
  registry->AddKernel({"Relu", "throws", KernelTier::kTuned,
                       [](const KernelRequest&) -> KernelOr { throw std::bad_alloc(); }});
  const auto balance = std::make_shared<Balance>();
  const auto runtime = Runtime::Create(registry, {.observer = balance}).value();
  const auto session =
      Session::Compile(runtime, ParseGraph("g (float[2] x) => (y) { y = Relu (x) }"));
  EXPECT_TRUE(absl::IsResourceExhausted(session.status())) << session.status();
  EXPECT_GT(balance->begun.load(), 0);
  EXPECT_EQ(balance->ended.load(), balance->begun.load());
}

TEST(Seams, AnObserverMayFailALaunch) {
  struct Refuser final : KernelObserver {
    absl::Status BeforeLaunch(const KernelCall& /*call*/) override { return Invalid("refused"); }
  };
  const auto runtime = MakeRuntime({.observer = std::make_shared<Refuser>()});
  const auto session =
      Session::Compile(runtime, ParseGraph("g (float[2] x) => (y) { y = Relu (x) }")).value();
  EXPECT_THAT(session->Run({{"x", Filled({2})}}), IsInvalid("node 'y' (Relu): refused"));
  EXPECT_EQ(runtime->memory_stats().live_bytes, 0);
}

}  // namespace
}  // namespace temper
