#include "runtime/train/trainer.h"

#include <future>

#include "kernels/builtin.h"
#include "repro/oracles/test_data.h"
#include "runtime/base/file.h"
#include "runtime/onnx/model.h"
#include "runtime/tensor/convert.h"
#include "sanitizers/seams/sim_files.h"
#include "tests/support/devices.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// With plain SGD at rate 1, each training step subtracts x from w.
constexpr std::string_view kLinear =
    "g (float[2] x) => (y) <float[2] w = {10.0, 20.0}> { y = Mul (x, w) }";

std::shared_ptr<Trainer> MakeTrainer(std::string_view text,
                                     std::shared_ptr<Runtime> runtime = MakeRuntime(),
                                     const TrainerOptions& options = {{.learning_rate = 1}}) {
  return Trainer::Create(std::move(runtime), ParseGraph(text), options).value();
}

Batch BatchOf(const std::vector<double>& x) { return Batch({{"x", Floats({std::ssize(x)}, x)}}); }
Tensor WeightOf(Trainer& trainer, const std::string& name = "w") {
  return trainer.State().value().tensors.at(name);
}

TEST(Trainer, KeepsItsStateAfterAFailedTrainingStep) {
  const auto trainer = MakeTrainer(kLinear);
  EXPECT_EQ(trainer->Step(BatchOf({1, 2})).value().loss, 50);
  const Checkpoint before = trainer->State().value();
  EXPECT_THAT(trainer->Step(BatchOf({1})), IsInvalid("wrong size"));
  EXPECT_EQ(trainer->State().value(), before);
  EXPECT_EQ(trainer->Step(BatchOf({1, 2})).value().step, 2);
  EXPECT_EQ(WeightOf(*trainer), Floats({2}, {8, 16}));
}

TEST(Trainer, AppliesOnlyAnUpdateThatFitsItsWeights) {
  const auto trainer = MakeTrainer(kLinear);
  const Update update = trainer->Compute(BatchOf({1, 2})).value();
  EXPECT_THAT(trainer->Apply({}), IsInvalid("weight 'w': the update has no gradient for it"));
  Update wider = update;
  wider.assigned["w"] = Floats({2}, {0, 0});
  EXPECT_THAT(trainer->Apply(wider), IsInvalid("a weight that this trainer does not change"));
  EXPECT_EQ(trainer->Apply(update).value().loss, 50);
  EXPECT_EQ(WeightOf(*trainer), Floats({2}, {9, 18}));
}

TEST(Trainer, SharesAWeightWhoseNameLooksLikeThatOfASlot) {
  Graph model = ParseGraph(R"(g (float[2] x) => (y)
    <float[2] w = {10.0, 20.0}, float[2] v = {3.0, 4.0}> { p = Mul (x, w)  y = Mul (p, v) })");
  std::ranges::find(model.values, "v", &Value::name)->name = "optimizer/scale/w";
  const auto trainer = Trainer::Create(MakeRuntime(), std::move(model)).value();
  const Checkpoint weights = trainer->Weights().value();
  EXPECT_EQ(weights.tensors.size(), 2U);
  EXPECT_THAT(trainer->Adopt(weights), IsOk());
}

TEST(Trainer, RefusesWhatItCannotTrain) {
  const auto create = [](std::string_view text, const TrainerOptions& options = {}) {
    return Trainer::Create(MakeRuntime(), ParseGraph(text), options);
  };
  EXPECT_THAT(create("g (float[2] x) => (y) { y = Relu (x) }"), IsInvalid("depends on no weight"));
  EXPECT_THAT(create(kLinear, {.parameters = {"v"}}), IsInvalid("no weight 'v'"));
  EXPECT_THAT(create(kLinear, {{.learning_rate = 0}}), IsInvalid("learning_rate is 0"));
  EXPECT_THAT(create("g (float16[1] x) => (y) <float16[1] w = {0}> { y = Mul (x, w) }"),
              IsUnsupported("only float and double"));
  EXPECT_THAT(create("g (float[2] x) => (y) <float[2] w = {1.0, 2.0}> { y = ReduceProd (w) }"),
              IsUnsupported("ReduceProd has no gradient"));
}

TEST(Trainer, AssignsInProgramOrderAlsoInBranchesAndLoops) {
  const auto trainer =
      MakeTrainer(R"(g (bool c) => (y) <float[1] w = {1.0}, float k = {3.0}, int64 n = {2}> {
    before = Mul (w, k)
    a = If <then_branch = t () => (u) { d = Add (k, k)  u = training.Assign (k, d) }, else_branch = e () => (v) { v = Identity (k) }> (c)
    l = Loop <body = b (i, go, s) => (go, r) { p = Add (k, s)  q = training.Assign (k, p)  r = Identity (s) }> (n, , a)
    after = Mul (w, k)
    y = Sum (before, after)
  })");
  const auto step = [&](bool c) {
    return trainer->Step(Batch({{"c", Tensor::From<bool>({}, {c}).value()}})).value().loss;
  };
  EXPECT_EQ(step(true), 3 + 18);
  EXPECT_EQ(WeightOf(*trainer), Floats({1}, {-20}));
  EXPECT_EQ(step(false), -20 * (18 + 54));
  EXPECT_EQ(WeightOf(*trainer, "k"), Floats({}, {54}));
}

TEST(Trainer, ChecksAnAssignmentsTypeAndASessionRefusesAssignments) {
  constexpr std::string_view kAssigns =
      "g (float[2] x) => (y) <float[1] w = {1.0}> { y = training.Assign (w, x) }";
  EXPECT_THAT(Session::Compile(MakeRuntime(), ParseGraph(kAssigns)), IsInvalid("only a Trainer"));
  EXPECT_THAT(MakeTrainer(kAssigns)->Step(BatchOf({1, 2})), IsInvalid("is assigned float[2]"));
}

// The batch's own statistics undo `w`, so it has no gradient. The loss is 2 s^2 + 2 b^2.
TEST(Trainer, DifferentiatesThroughTheBatchsStatistics) {
  const auto trainer = MakeTrainer(
      R"(g (float[2] x) => (y) <float[1] w = {3.0}, float[1] s = {2.0}, float[1] b = {1.0},
      float[1] m = {0.0}, float[1] v = {1.0}, float[1] two = {2.0}> {
    p = Mul (x, w)  n = BatchNormalization <epsilon = 0.0> (p, s, b, m, v)  y = Pow (n, two)
  })");
  ASSERT_THAT(trainer->Step(BatchOf({0, 4})), IsOk());
  for (const auto& [name, value] : {std::pair("w", 3.0), {"s", 2.0 - 8}, {"b", 1.0 - 4}})
    EXPECT_NEAR(WeightOf(*trainer, name).data<float>()[0], value, 1e-5) << name;
  EXPECT_FALSE(trainer->State().value().tensors.contains("two"));
}

TEST(Trainer, NormalizesByTheBatchAndExportsTheRunningStatistics) {
  constexpr std::string_view kModel =
      R"(g (float[2] x) => (y) <float[1] s = {2.0}, float[1] b = {0.0}, float[1] m = {0.0}, float[1] v = {1.0}> {
    n = BatchNormalization <epsilon = 0.0, momentum = 0.5> (x, s, b, m, v)
    y = Mul (n, n)
  })";
  const auto trainer =
      MakeTrainer(kModel, MakeRuntime(), {{.kind = OptimizerOptions::Kind::kFtrl}, {"b"}});
  EXPECT_EQ(trainer->Step(BatchOf({0, 4})).value().loss, 8);
  EXPECT_EQ(WeightOf(*trainer, "m"), Floats({1}, {1}));
  EXPECT_EQ(WeightOf(*trainer, "v"), Floats({1}, {2.5}));
  const Graph exported =
      ParseModel(SerializeModel(trainer->Export(ParseGraph(kModel)).value()).value()).value();
  EXPECT_EQ(FindDifference(Floats({2}, {0, 40}),
                           Session::Compile(MakeRuntime(), exported)
                               .value()
                               ->Run(BatchOf({1, 6}).tensors())
                               .value()[0],
                           {1e-5, 1e-5}),
            std::nullopt);
}

TEST(Trainer, DropoutFollowsTheSeedAndTheStepAndItsGradientUsesTheSameMask) {
  const auto kept = [](uint64_t seed, int steps) {
    Graph graph = ParseGraph(
        "g (float[1] x) => (y) <float[1] w = {0.0}, float r = {0.75}> { m = Mul (x, w)  y = "
        "Dropout (m, r) }");
    std::ranges::find(graph.values, "w", &Value::name)->constant =
        Floats({4000}, std::vector<double>(4000, 1));
    const auto trainer =
        Trainer::Create(MakeRuntime(), graph, {.optimizer = {.learning_rate = 0.25}, .seed = seed})
            .value();
    const double loss = trainer->Step(BatchOf({1})).value().loss;
    EXPECT_EQ(loss, 4 * std::ranges::count(ToDoubles(WeightOf(*trainer)), 0));
    EXPECT_NEAR(loss, 4000, 400);
    while (--steps > 0) trainer->Step(BatchOf({1})).value();
    return ToDoubles(WeightOf(*trainer));
  };
  EXPECT_EQ(kept(1, 1), kept(1, 1));
  EXPECT_NE(kept(1, 1), kept(2, 1));
  EXPECT_NEAR(std::ranges::count(kept(1, 2), 1), 4000 * 0.75 * 0.75, 150);
}

TEST(Trainer, WithALazyOptimizerUpdatesOnlyTheRowsThatWereLookedUp) {
  const auto trainer =
      MakeTrainer("g (int64[N] i) => (y) <float[3,1] w = {0.0, 0.0, 0.0}> { y = Gather (w, i) }",
                  MakeRuntime(), {{.kind = OptimizerOptions::Kind::kLazyAdam, .learning_rate = 1}});
  ASSERT_THAT(trainer->Step(Batch({{"i", IndexTensor({0, 0})}})), IsOk());
  ASSERT_THAT(trainer->Step(Batch({{"i", IndexTensor({-1})}})), IsOk());
  EXPECT_THAT(ToDoubles(WeightOf(*trainer)),
              ElementsAre(::testing::DoubleNear(-1, 1e-6), 0, ::testing::Lt(0)));
}

TEST(Trainer, RefusesADamagedOrMismatchedCheckpointByName) {
  const ScratchFolder folder;
  const std::string path = folder / "run.safetensors";
  const auto trainer = MakeTrainer(kLinear);
  ASSERT_THAT(trainer->Save(path).Wait(), IsOk());
  ASSERT_THAT(trainer->Step(BatchOf({1, 2})), IsOk());
  const Checkpoint before = trainer->State().value();
  const std::string whole = ReadFile(path).value();
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    EXPECT_FALSE(ParseCheckpoint(flipped).ok()) << i;
    EXPECT_FALSE(ParseCheckpoint(whole.substr(0, i)).ok()) << i;
  }
  EXPECT_THAT(trainer->Load(folder.Write("cut", whole.substr(0, whole.size() - 1))),
              IsInvalid("cut: tensor 'w': its bytes are not in the file"));
  EXPECT_THAT(trainer->Load(folder / "none"),
              StatusIs(absl::StatusCode::kNotFound, "none: No such file"));
  EXPECT_EQ(trainer->State().value(), before);
  EXPECT_THAT(
      MakeTrainer("g (float[1] x) => (y) <float[1] w = {1.0}> { y = Mul (x, w) }")->Load(path),
      IsInvalid("run.safetensors: it does not fit"));
  EXPECT_THAT(
      MakeTrainer(kLinear, MakeRuntime(), {{.kind = OptimizerOptions::Kind::kAdam}})->Load(path),
      IsInvalid("for the optimizer 'sgd'"));
  ASSERT_THAT(trainer->Load(path), IsOk());
  EXPECT_EQ(WeightOf(*trainer), Floats({2}, {10, 20}));
}

TEST(Trainer, LeavesTheOldOrTheNewCheckpointWhicheverFileCallFails) {
  const auto save_twice = [](std::vector<Fault> faults) {
    const auto injector = std::make_shared<FaultInjector>(std::move(faults));
    const auto files = std::make_shared<SimFiles>(injector, SystemThreading());
    const auto trainer = MakeTrainer(kLinear, MakeRuntime({.threads = 1, .files = files}));
    std::set<std::string> states;
    for (int round = 0; round < 2; ++round) {
      trainer->Step(BatchOf({1, 2})).value();
      const std::string state =
          *states.insert(SerializeCheckpoint(trainer->State().value()).value()).first;
      if (trainer->Save("a").Wait().ok())
        EXPECT_TRUE(files->IsDurable("a") && files->PossibleContents("a").contains(state));
    }
    EXPECT_THAT(files->PossibleContents("a"), ::testing::IsSubsetOf(states));
    return std::pair(injector->calls()[static_cast<size_t>(Fault::At::kFile)], files->files());
  };
  const int64_t calls = save_twice({}).first;
  EXPECT_GE(calls, 12);
  for (int64_t nth = 1; nth <= calls; ++nth) {
    EXPECT_EQ(save_twice({{Fault::At::kFile, nth, false}}).second, 1) << "a partial file is left";
    save_twice({{Fault::At::kFile, nth, true}});
  }
}

TEST(Trainer, StepsWhileASaveIsPausedAndTheLaterSaveStays) {
  const ScratchFolder folder;
  const auto runtime = MakeRuntime({.threads = 1});
  const auto trainer = MakeTrainer(kLinear, runtime);
  std::promise<void> go;
  runtime->engine().Submit(
      {.work = [held = go.get_future()](TaskContext&) { return held.wait(), absl::OkStatus(); }});
  const Completion first = trainer->Save(folder / "a"), second = trainer->Save(folder / "b");
  ASSERT_THAT(trainer->Step(BatchOf({1, 2})), IsOk());
  const Completion third = trainer->Save(folder / "b");
  go.set_value();
  for (const Completion& save : {first, second, third}) ASSERT_THAT(save.Wait(), IsOk());
  EXPECT_EQ(ReadCheckpoint(*SystemFiles(), folder / "a").value().tensors.at("w"),
            Floats({2}, {10, 20}));
  EXPECT_EQ(ReadCheckpoint(*SystemFiles(), folder / "b").value().tensors.at("w"),
            Floats({2}, {9, 18}));
}

class TrainerOnGpu : public OnEachGpu {};
TEMPER_TEST_ON_EACH_GPU(TrainerOnGpu);

TEST_P(TrainerOnGpu, UsesTheBatchThatTheQueueUploaded) {
  const auto uploads = [&](bool prefetched) {
    const auto log = std::make_shared<KernelLog>();
    const auto runtime = MakeGpuRuntime({.threads = 1, .observer = log});
    const auto trainer = MakeTrainer(kLinear, runtime);
    const auto queue =
        DataQueue::Create(*runtime, {{"x", {Floats({2}, {1, 2})}}}, {{.batch_size = 2}}).value();
    EXPECT_EQ(trainer->Step(prefetched ? queue->Pull().value() : BatchOf({1, 2})).value().loss, 50);
    EXPECT_EQ(WeightOf(*trainer), Floats({2}, {9, 18}));
    return std::ranges::count(log->launches, "temper.Upload copy");
  };
  EXPECT_EQ(uploads(true), uploads(false) - 1);
}

}  // namespace

}  // namespace temper
