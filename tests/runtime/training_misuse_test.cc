// A caller's mistake with the training API is an error with a code and a reason, never a crash.

#include <functional>

#include "kernels/builtin.h"
#include "runtime/op/backward.h"
#include "runtime/op/registry.h"
#include "runtime/train/trainer.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

class TrainingMisuse : public ::testing::Test {
 protected:
  static Graph Model() {
    return ParseGraph("g (float[2] x) => (y) <float[2] w = {1.0, 2.0}> { y = Mul (x, w) }");
  }

  static void ExpectMismatch(const absl::Status& status) {
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    EXPECT_TRUE(HasReason(status, reasons::kCheckpointMismatch)) << status;
  }

  const std::shared_ptr<Registry> registry_ = BuiltinRegistry();
  const std::shared_ptr<Runtime> runtime_ = MakeRuntime();
  const std::shared_ptr<Trainer> trainer_ = Trainer::Create(runtime_, Model()).value();
  const Tensor pair_ = Floats({2}, {1, 2});
};

TEST_F(TrainingMisuse, ANullRuntimeOrEagerIsRefused) {
  EXPECT_THAT(Trainer::Create(nullptr, Model()), IsInvalid("needs a runtime"));
  Tape tape(nullptr);
  EXPECT_THAT(tape.Apply("Relu", {EagerTensor()}), IsInvalid("needs an Eager"));
  EXPECT_THAT(tape.Gradients(EagerTensor(), {}), IsInvalid("no operand or result"));
}

TEST_F(TrainingMisuse, EveryCallRefusesAGraphWithBadIds) {
  const std::vector<std::function<void(Graph&)>> mistakes = {
      [](Graph& graph) { graph.nodes[0].inputs[0] = 99; },
      [](Graph& graph) { graph.nodes[0].outputs[0] = -7; },
      [](Graph& graph) { graph.nodes[0].captures = 3; },
      [](Graph& graph) { graph.inputs[0].value = kNoValue; },
      [](Graph& graph) { graph.outputs[0].value = 99; }};
  for (const auto& spoil : mistakes) {
    Graph graph = Model();
    spoil(graph);
    EXPECT_THAT(Trainer::Create(runtime_, graph), IsInvalid("value"));
    EXPECT_THAT(trainer_->Export(graph), IsInvalid("value"));
    EXPECT_THAT(WithCrossEntropy(graph, "labels"), IsInvalid("value"));
    EXPECT_THAT(Differentiate(graph, {.wrt = {"w"}}, *registry_), IsInvalid("value"));
    EXPECT_THAT(SerializeModel(graph), IsInvalid("value"));
  }
}

TEST_F(TrainingMisuse, AnInputWithoutATypeIsRefused) {
  Graph graph = Model();
  graph.inputs[0].declared.reset();
  EXPECT_THAT(Trainer::Create(runtime_, graph), IsInvalid("'x' has no type"));
}

TEST_F(TrainingMisuse, TheGradientOfAValueThatNothingDefinesIsRefusedWhenItIsCompiled) {
  Graph graph = Model();
  graph.AddValue({"loose"});
  EXPECT_THAT(
      Session::Compile(runtime_, Differentiate(graph, {.wrt = {"loose"}}, *registry_).value()),
      IsInvalid("nothing defines"));
}

TEST_F(TrainingMisuse, ARegistryWithoutTheTrainingOperatorsIsRefused) {
  const auto only_mul = std::make_shared<Registry>();
  only_mul->AddOp(*registry_->FindOp("Mul"));
  EXPECT_THAT(Trainer::Create(Runtime::Create(only_mul, {.threads = 1}).value(), Model()),
              IsUnsupported("training.Gradient"));
}

TEST_F(TrainingMisuse, AMistakeInAGradientRuleIsAnError) {
  const auto with_rule = [&](void (*rule)(Backward&)) {
    const std::shared_ptr<Registry> registry = BuiltinRegistry();
    registry->AddGradient("Mul", {rule});
    return Trainer::Create(Runtime::Create(registry, {.threads = 1}).value(), Model());
  };
  EXPECT_THAT(with_rule([](Backward& g) { g.Set(1, Apply("Typo", g.dy())); }),
              IsUnsupported("unknown operator Typo"));
  EXPECT_THAT(with_rule([](Backward& g) { g.Set(1, g.dy(3) * g.x()); }),
              IsInvalid("asks for output 3"));
  EXPECT_THAT(with_rule([](Backward& g) { g.SetBroadcast(1, g.dy(), {}); }),
              IsInvalid("expected the same rank"));
  EXPECT_THAT(with_rule([](Backward& g) { g.Set(1, g.x(2)); }), IsInvalid("an absent term"));
  EXPECT_THAT(with_rule([](Backward& g) { g.Set(1, Apply("Add", g.dy())); }),
              IsInvalid("is missing"));
  EXPECT_THAT(with_rule([](Backward& g) { g.Set(1, g.Op("Neg", {g.dy(), g.x()})); }),
              IsInvalid("at most 1 inputs"));
  EXPECT_THAT(with_rule([](Backward& g) { g.Set(1, g.Op("Softmax", {g.dy()}, {{"axis", 0.F}})); }),
              IsInvalid("'axis' must be int"));
}

TEST_F(TrainingMisuse, OptionsOutOfRangeAreRefused) {
  const OptimizerOptions no_kind = {.kind = static_cast<OptimizerOptions::Kind>(9)};
  const auto no_dtype = static_cast<DType>(200);
  EXPECT_THAT(Trainer::Create(runtime_, Model(), {no_kind}), IsInvalid("no optimizer"));
  EXPECT_THAT(ParameterStore::Create(*runtime_, {}, {no_kind}), IsInvalid("no optimizer"));
  EXPECT_THAT(ParameterStore::Create(*runtime_, {}, {.workers = 0}), IsInvalid("workers"));
  const auto queue = [&](const Column& column, const QueueOptions& options) {
    return DataQueue::Create(*runtime_, {{"x", column}}, options);
  };
  EXPECT_THAT(queue({pair_, no_dtype}, {}), IsInvalid("no element type"));
  EXPECT_THAT(queue({pair_}, {{.batch_size = 0}}), IsInvalid("batch size"));
  EXPECT_THAT(queue({pair_}, {.readers = -1}), IsInvalid("readers"));
  EXPECT_THAT(queue({pair_}, {.capacity = 0}), IsInvalid("capacity"));
  EXPECT_THAT(queue({pair_}, {.position = -1}), IsInvalid("position"));
  EXPECT_THAT(queue({pair_}, {}).value()->Reset(-1), IsInvalid("position"));
}

TEST_F(TrainingMisuse, AbsentTensorsAreRefused) {
  EXPECT_THAT(trainer_->Step(Batch({{"x", Tensor()}})), IsInvalid("is missing"));
  EXPECT_THAT(DataQueue::Create(*runtime_, {{"x", {Tensor()}}}, {}), IsInvalid("no examples"));
  EXPECT_THAT(ParameterStore::Create(*runtime_, {{"w", Tensor()}}, {}), IsInvalid("no tensor"));
  const auto store = ParameterStore::Create(*runtime_, {{"w", pair_}}, {}).value();
  EXPECT_THAT(store->Push(0, {{"w", {}}}), IsInvalid("no values"));
  EXPECT_THAT(store->Pull(0, {{"w", Tensor()}}), IsInvalid("expected a vector of indices"));
  EXPECT_THAT(SerializeCheckpoint({.tensors = {{"w", Tensor()}}}), IsInvalid("cannot be stored"));
}

TEST_F(TrainingMisuse, AWrongWorkerIsRefusedAndLeavesTheRoundOpen) {
  const auto store = ParameterStore::Create(*runtime_, {{"w", pair_}}, {.workers = 2}).value();
  for (const int worker : {-1, 2})
    EXPECT_THAT(store->Push(worker, {{"w", {pair_}}}), IsInvalid("expected 0 to 1"));
  EXPECT_THAT(store->Push(0, {{"w", {pair_}}}), IsOkAndHolds(1));
  EXPECT_TRUE(HasReason(store->Push(0, {}).status(), reasons::kAlreadyPushed));
  EXPECT_EQ(store->Pull(0).value().round, 0);
}

// Such a checkpoint could not be read back.
TEST_F(TrainingMisuse, AProgressOutOfRangeNeverReachesACheckpoint) {
  for (const BatchSpan span : {BatchSpan{0, -1}, {-1, 1}, {2, 1}, {0, INT64_MAX}})
    EXPECT_THAT(trainer_->Step(Batch({{"x", pair_}}, span)), IsInvalid("the batch"));
  Checkpoint state = trainer_->State().value();
  EXPECT_EQ(state.progress, TrainingProgress());
  state.progress.step = -1;
  EXPECT_THAT(trainer_->Restore(state), IsInvalid("the step is -1"));
  EXPECT_THAT(SerializeCheckpoint(state), IsInvalid("the step is -1"));
}

TEST_F(TrainingMisuse, ExportRefusesAWeightOfAnotherType) {
  EXPECT_THAT(trainer_->Export(ParseGraph("g () => (w) <float[1] w = {1.0}> {}")),
              IsInvalid("the model's is float[1]"));
}

TEST_F(TrainingMisuse, EveryCheckpointThatDoesNotFitHasOneReason) {
  const std::vector<std::function<void(Checkpoint&)>> changes = {
      [](Checkpoint& state) { state.optimizer = "adam"; },
      [](Checkpoint& state) { state.origin["model"] = "other"; },
      [](Checkpoint& state) { state.tensors.erase("w"); },
      [](Checkpoint& state) { state.tensors["w"] = Tensor(); },
      [](Checkpoint& state) { state.tensors["w"] = Floats({1}, {1}); },
      [](Checkpoint& state) { state.tensors["v"] = Floats({1}, {1}); }};
  for (const auto& change : changes) {
    Checkpoint state = trainer_->State().value();
    change(state);
    ExpectMismatch(trainer_->Restore(state));
  }
  for (const TensorMap& weights :
       {TensorMap{{"v", pair_}}, TensorMap{{"w", Tensor()}}, TensorMap{{"w", Floats({1}, {1})}}})
    ExpectMismatch(WithWeights(Model(), weights).status());
}

TEST_F(TrainingMisuse, ACheckpointThatTrainsAConstantWhichTheLossIgnoresDoesNotFit) {
  const auto trainer = Trainer::Create(runtime_, ParseGraph(R"(g (float[2] x) => (y, z)
      <float[2] w = {1.0, 2.0}, float[2] mask = {0.0, -10000.0}> {
      y = Mul (x, w)  z = Add (x, mask) })"))
                           .value();
  Checkpoint state = trainer->State().value();
  state.tensors["mask"] = state.tensors[Checkpoint::SlotName("velocity", "mask")] = pair_;
  ExpectMismatch(trainer->Restore(state));
}

TEST_F(TrainingMisuse, AnAssignmentToAnInputNamesItsNode) {
  const absl::Status status =
      Trainer::Create(runtime_,
                      ParseGraph("g (float[2] x) => (y) { [set] y = training.Assign (x, x) }"))
          .status();
  EXPECT_THAT(status, IsInvalid("'x' is no weight"));
  EXPECT_EQ(DetailsOf(status).node, "set");
  EXPECT_EQ(DetailsOf(status).op, "training.Assign");
}

}  // namespace
}  // namespace temper
