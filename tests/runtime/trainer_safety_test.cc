// Which initializers a trainer changes, and which checkpoints it takes and may write.

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

#include "runtime/train/trainer.h"
#include "sanitizers/gtest/under_schedules.h"
#include "sanitizers/seams/sim_files.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

std::shared_ptr<Trainer> TrainerFor(std::string_view text, const TrainerOptions& options = {},
                                    std::shared_ptr<Runtime> runtime = MakeRuntime()) {
  return Trainer::Create(std::move(runtime), ParseGraph(text), options).value();
}

constexpr std::string_view kNormalized = R"(g (float[1,2] x) => (y)
  <float[2] mean = {0.4, 0.5}, float[2,2] w = {0.1, 0.2, 0.3, 0.4}> {
  c = Sub (x, mean)  h = MatMul (c, w)  y = Elu <alpha = 1.0> (h) })";

Batch OneBatch() { return Batch({{"x", Floats({1, 2}, {1, 2})}}); }

// Returns which of the initializers below are trained in a graph whose `nodes` lead from x to y.
std::string TrainedIn(std::string_view nodes) {
  const auto trainer = TrainerFor(absl::StrCat(R"(g (float[2,2] x) => (y) <
    float[2] a = {0.4, 0.5}, float[2] b = {0.2, 0.3}, float[2] zeros = {0.0, 0.0},
    float[2] ones = {1.0, 1.0}, float[2] signs = {-0.3, 0.2}, float[2,2] w = {0.1, 0.2, 0.3, 0.4},
    float[2,2] table = {0.5, 0.6, 0.7, 0.8}, float[2,2] eye = {1.0, 0.0, 0.0, 1.0},
    float[2] far = {0.0, -10000.0}, float[2] price = {-20000.0, 5.0}, float[1] tiny = {0.00001},
    float[2,2] full = {1.0, 1.0, 1.0, 1.0}, float[1] milli = {0.001},
    float half = {0.5}, int64[1] first = {0}, bool yes = {1}> {)",
                                               nodes, "}"));
  std::vector<std::string> names;
  const TensorMap tensors = trainer->State().value().tensors;
  for (const auto& [name, tensor] : tensors) {
    if (tensors.contains(Checkpoint::SlotName("velocity", name))) names.push_back(name);
  }
  return absl::StrJoin(names, " ");
}

TEST(TrainerChoice, LeavesAnInputsNormalizationHoweverItIsWritten) {
  for (const char* nodes : {
           "c = Sub (x, a)  n = Div (c, b)",
           "c = Sub (x, a)  n = Mul (b, c)",
           "c = Mul (x, b)  n = Add (c, signs)",
           "n = Sub (x, table)",
           "m = Unsqueeze (a, first)  s = Sqrt (b)  c = Sub (x, m)  n = Div (c, s)",
           "t = Transpose (x)  h = Mul (t, half)  c = Mul (h, b)  n = Flatten (c)",
           "l = Log (x)  c = Sub (l, a)  n = Tanh (c)",
           R"(n = If <then_branch = t () => (u) { u = Div (x, b) },
                      else_branch = e () => (v) { v = Sub (x, a) }> (yes))",
       })
    EXPECT_EQ(TrainedIn(absl::StrCat(nodes, "  y = MatMul (n, w)")), "w") << nodes;
}

TEST(TrainerChoice, LeavesMasksSettingsAndStandardizedFeatures) {
  for (const char* nodes : {
           "y = Add (h, far)",
           "y = Mul (h, eye)",
           "c = Sub (h, a)  y = Div (c, b)",
           "e = Identity (a)  y = Pow (h, e)",
           "v = Add (h, tiny)  y = Sqrt (v)",
       })
    EXPECT_EQ(TrainedIn(absl::StrCat("h = MatMul (x, w)  ", nodes)), "w") << nodes;
}

TEST(TrainerChoice, LeavesAnInputsNormalizationWhateverFollowsIt) {
  for (const char* nodes : {
           "c = Sub (x, a)  n = Mul (c, b)",
           "c = Sub (x, half)  n = Mul (c, b)",
           "c = Sub (x, a)  s = Add (b, tiny)  n = Div (c, s)",
           "c = Sub (x, a)  r = Sqrt (b)  s = Max (r, milli)  n = Div (c, s)",
           "c = Sub (x, a)  n = Mul (c, table)",
           "c = Sub (x, table)  n = Mul (c, b)",
       })
    EXPECT_EQ(TrainedIn(absl::StrCat(nodes, "  y = Add (n, w)")), "w") << nodes;
}

TEST(TrainerChoice, LeavesTheStatisticsOfABatchNormalizationThatIsSpelledOut) {
  for (const char* nodes : {
           "s = Div (ones, r)  t = Mul (a, s)  u = Sub (zeros, t)  p = Mul (h, s)  y = Add (p, u)",
           "i = Reciprocal (r)  s = Mul (ones, i)  t = Mul (s, a)  u = Sub (zeros, t)"
           "  p = Mul (h, s)  y = Add (p, u)",
           "s = Div (ones, r)  c = Sub (h, a)  p = Mul (c, s)  y = Add (p, zeros)",
           "c = Sub (h, a)  n = Div (c, r)  p = Mul (n, ones)  y = Add (p, zeros)",
       }) {
    EXPECT_EQ(TrainedIn(absl::StrCat("h = MatMul (x, w)  v = Add (b, tiny)  r = Sqrt (v) ", nodes)),
              "ones w zeros")
        << nodes;
  }
}

TEST(TrainerChoice, LeavesComputedMasksAndADivisorsEpsilon) {
  for (const char* nodes : {
           "m = Log (eye)  y = Add (h, m)",
           "m = Trilu (full)  y = Mul (m, h)",
           "t = Trilu (full)  m = Log (t)  y = Add (h, m)",
           "n = ReduceL2 (h)  d = Add (n, tiny)  y = Div (h, d)",
           "n = ReduceL2 (h)  d = Max (n, tiny)  y = Div (h, d)",
       })
    EXPECT_EQ(TrainedIn(absl::StrCat("h = MatMul (x, w)  ", nodes)), "w") << nodes;
}

TEST(TrainerChoice, TrainsWeightsThatResembleConstants) {
  for (const auto& [nodes, trained] : std::map<std::string, std::string>{
           {"y = Sub (x, a)", "a"},
           {"h = MatMul (x, w)  y = Add (h, tiny)", "tiny w"},
           {"h = MatMul (x, w)  z = Add (h, tiny)  y = Div (z, half)", "tiny w"},
           {"c = Sub (x, a)  n = Mul (c, ones)  y = MatMul (n, w)", "ones w"},
           {"q = Mul (w, w)  s = ReduceSum (q)  r = Sqrt (s)  v = Div (w, r)  y = MatMul (x, v)",
            "w"},
           {"e = Exp (a)  p = Add (e, half)  s = Log (p)  h = MatMul (x, w)  y = Mul (h, s)",
            "a w"},
           {"t = Trilu (w)  y = MatMul (x, t)", "w"},
           {"s = Mul (x, a)  y = Add (s, zeros)", "a zeros"},
           {"s = Mul (x, ones)  n = Add (s, zeros)  y = MatMul (n, w)", "ones w zeros"},
           {"n = Mul (x, signs)  y = MatMul (n, w)", "signs w"},
           {"n = Add (x, table)  y = MatMul (n, w)", "table w"},
           {"s = Mul (x, a)  n = Tanh (s)  y = MatMul (n, w)", "a w"},
           {"m = ReduceMean (x)  c = Sub (x, m)  n = Mul (c, a)  y = MatMul (n, w)", "a w"},
           {"h = MatMul (x, eye)  y = Add (h, price)", "eye price"},
           {"h = MatMul (x, w)  c = Sub (h, a)  n = Mul (c, b)  y = MatMul (n, table)",
            "a b table w"},
       })
    EXPECT_EQ(TrainedIn(nodes), trained) << nodes;
}

TEST(TrainerCheckpoint, IsRefusedForAnotherModelButNotForOtherInitialWeights) {
  const Checkpoint state = TrainerFor(kNormalized)->State().value();
  const auto restore = [&](const std::string& from, const std::string& to) {
    return TrainerFor(absl::StrReplaceAll(kNormalized, {{from, to}}))->Restore(state);
  };
  EXPECT_THAT(restore("Elu", "LeakyRelu"), IsInvalid("differs in its model"));
  EXPECT_THAT(restore("alpha = 1.0", "alpha = 2.0"), IsInvalid("differs in its model"));
  EXPECT_THAT(restore("0.5", "0.6"), IsInvalid("differs in its model"));
  EXPECT_THAT(restore("(c, w)", "(x, w)"), IsInvalid("differs in its model"));
  EXPECT_THAT(restore("0.1", "0.9"), IsOk());
}

TEST(TrainerCheckpoint, DoesNotDependOnOutputsAfterTheLoss) {
  const auto trainer_with = [](std::string_view outputs) {
    return TrainerFor(absl::StrCat("g (float[2] x) => (", outputs,
                                   ") <float[2] w = {1.0, 2.0}> { h = Mul (x, w)  y = Relu (h) }"));
  };
  EXPECT_THAT(trainer_with("y")->Restore(trainer_with("y, h")->State().value()), IsOk());
  EXPECT_THAT(trainer_with("y, h")->Restore(trainer_with("y")->State().value()), IsOk());
}

TEST(TrainerCheckpoint, IsRefusedForAnotherSubgraph) {
  constexpr std::string_view kBranches =
      R"(g (float[2] x, bool c) => (y) <float[2] w = {1.0, 2.0}> {
    y = If <then_branch = t () => (u) { u = Mul (x, w) }, else_branch = e () => (v) { v = Relu (w) }> (c) })";
  EXPECT_THAT(TrainerFor(absl::StrReplaceAll(kBranches, {{"Relu", "Tanh"}}))
                  ->Restore(TrainerFor(kBranches)->State().value()),
              IsInvalid("differs in its model"));
}

TEST(TrainerCheckpoint, DecidesWhetherAConstantIsTrained) {
  const auto writer = TrainerFor(kNormalized, {.parameters = {"mean", "w"}});
  const auto reader = TrainerFor(kNormalized);
  const Checkpoint initial = reader->State().value();
  ASSERT_THAT(writer->Step(OneBatch()), IsOk());
  Checkpoint damaged = writer->State().value();
  damaged.tensors.erase("w");
  EXPECT_THAT(reader->Restore(damaged), IsInvalid("no tensor 'w'"));
  EXPECT_EQ(reader->State().value(), initial);
  ASSERT_THAT(reader->Restore(writer->State().value()), IsOk());
  for (const auto& trainer : {writer, reader}) ASSERT_THAT(trainer->Step(OneBatch()), IsOk());
  EXPECT_EQ(reader->State().value(), writer->State().value());
  ASSERT_THAT(reader->Restore(initial), IsOk());
  EXPECT_EQ(reader->State().value(), initial);
}

TEST(TrainerCheckpoint, HasOneWriterAtATime) {
  const ScratchFolder folder;
  auto first = TrainerFor(kNormalized);
  const auto second = TrainerFor(kNormalized);
  ASSERT_THAT(first->Step(OneBatch()), IsOk());
  ASSERT_THAT(first->Save(folder / "a").Wait(), IsOk());
  EXPECT_THAT(second->Save(folder / "./a").Wait(),
              StatusIs(absl::StatusCode::kFailedPrecondition, "another trainer"));
  ASSERT_THAT(second->Load(folder / "a"), IsOk());
  EXPECT_EQ(second->Progress().value().step, 1);
  first.reset();
  EXPECT_THAT(second->Save(folder / "a").Wait(), IsOk());
}

TEST(TrainerCheckpoint, KeepsTheLaterSaveUnderAnyName) {
  UnderSchedules(100, [](const std::shared_ptr<Threading>& threading) {
    const auto files = std::make_shared<SimFiles>(
        std::make_shared<FaultInjector>(std::vector<Fault>()), threading);
    const auto trainer = TrainerFor(
        kNormalized, {},
        MakeRuntime({.threads = 1, .workers = 3, .threading = threading, .files = files}));
    Checkpoint state = trainer->State().value();
    std::vector<Completion> saves;
    for (const char* name : {"a", "./a", "b/../a"}) {
      ++state.progress.step;
      ASSERT_THAT(trainer->Restore(state), IsOk());
      saves.push_back(trainer->Save(name));
    }
    for (const Completion& save : saves) ASSERT_THAT(save.Wait(), IsOk());
    EXPECT_EQ(ReadCheckpoint(*files, "a").value().progress.step, 3);
  });
}

TEST(TrainerCheckpoint, HoldsALimitedNumberOfLocks) {
  const ScratchFolder folder;
  const auto trainer = TrainerFor(kNormalized), other = TrainerFor(kNormalized);
  for (int64_t i = 0; i <= Tuning().checkpoint_locks; ++i) {
    ASSERT_THAT(trainer->Lock(folder / "latest"), IsOk());
    ASSERT_THAT(trainer->Lock(folder / absl::StrCat(i)), IsOk());
  }
  EXPECT_THAT(other->Lock(folder / "0"), IsOk());
  EXPECT_THAT(other->Lock(folder / "latest"),
              StatusIs(absl::StatusCode::kFailedPrecondition, "another trainer"));
}

// Users' checkpoints hold such digests, so a change here would refuse them all.
TEST(TrainerCheckpoint, NamesItsModelAndDataByDigestsThatNeverChange) {
  EXPECT_EQ(TrainerFor(kNormalized)->State().value().origin.at("model"), "91acca8fa3f57b53");
  EXPECT_EQ(DigestOf(Floats({2}, {1, 2})).value(), "float[2] f69da9dae4164b06");
  EXPECT_EQ(DigestOf(TensorMap{{"w", Floats({2}, {1, 2})}}).value(), "16984376c13e6b34");
}

}  // namespace
}  // namespace temper
