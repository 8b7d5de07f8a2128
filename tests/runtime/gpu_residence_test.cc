// Tests tensors that stay on a GPU, and counts what crosses the bus.
#include <filesystem>

#include "repro/launch/temporary_folder.h"
#include "repro/oracles/test_data.h"
#include "runtime/formats/idx.h"
#include "runtime/graph/builder.h"
#include "runtime/onnx/tensor_file.h"
#include "runtime/session/eager.h"
#include "runtime/train/trainer.h"
#include "tests/support/devices.h"

namespace temper {
namespace {

Tensor Uniform(Dims dims, int seed = 1) {
  return MakeFilled(TensorType::Make(DType::kFloat32, std::move(dims)).value(),
                    {FillRule::kUniform, seed})
      .value();
}

class GpuResidence : public OnEachGpu {
 protected:
  Runtime& runtime() {
    if (runtime_ == nullptr) runtime_ = MakeGpuRuntime({.threads = 1, .streams = 2});
    return *runtime_;
  }
  std::shared_ptr<Session> Compile(std::string_view text, SessionOptions options = {}) {
    runtime();
    return Session::Compile(runtime_, ParseGraph(text), std::move(options)).value();
  }
  // Returns the uploads, the downloads and the waits since the last call.
  std::array<int64_t, 3> Traffic() {
    const GpuCounts counts = runtime().gpu()->TakeCounts();
    return {counts.uploads.count, counts.downloads.count, counts.waits};
  }

  std::shared_ptr<Runtime> runtime_;
};
TEMPER_TEST_ON_EACH_GPU(GpuResidence);

TEST_P(GpuResidence, ATensorKnowsItsDevice) {
  const Tensor x = Uniform({2, 3});
  Tensor resident = runtime().ToGpu(x).value();
  EXPECT_TRUE(resident.on_gpu() && !x.on_gpu());
  EXPECT_TRUE(resident.data<float>().empty() && resident.mutable_bytes().empty());
  EXPECT_TRUE(resident.ToHost().value() == x);
  EXPECT_TRUE(resident.View({3}, 3)->ToHost().value() == x.View({3}, 3).value());
  EXPECT_FALSE(resident.View({0})->on_gpu());
  EXPECT_THAT(MakeRuntime()->ToGpu(x), StatusIs(absl::StatusCode::kInvalidArgument, "no GPU"));
  runtime_.reset();
  EXPECT_TRUE(resident.ToHost().value() == x);
}

TEST_P(GpuResidence, ChainedRunsMoveNothing) {
  for (const char* size : {"8", "n"}) {
    const auto session = Compile(
        absl::StrCat("g (float[", size,
                     "] x) => (y) { f = Flatten (x) r = Relu (f) n = Neg (r) y = Squeeze (n) }"));
    const Tensor x = Uniform({8}), resident = runtime().ToGpu(x).value();
    const Tensor expected = session->Run({{"x", session->Run({{"x", x}}).value()[0]}}).value()[0];
    Traffic();
    const RunOptions keep = {.outputs_on_gpu = true};
    const Tensor y =
        session->Run({{"x", session->Run({{"x", resident}}, keep).value()[0]}}, keep).value()[0];
    EXPECT_THAT(Traffic(), ElementsAre(0, 0, 0));
    EXPECT_TRUE(y.on_gpu() && y.ToHost().value() == expected);
    EXPECT_TRUE(resident.ToHost().value() == x);
  }
}

TEST_P(GpuResidence, AllOutputsShareOneWait) {
  const auto session =
      Compile("g (float[2000000] x) => (a, b, c) { a = Relu (x) b = Neg (x) c = ReduceMax (x) }");
  Traffic();
  EXPECT_THAT(session->Run({{"x", Uniform({2000000})}}), IsOk());
  EXPECT_THAT(Traffic(), ElementsAre(1, 3, 1));
}

TEST_P(GpuResidence, AllInputsOfACallShareOneWait) {
  const auto session = Compile(R"(
      g (float[4] x) => (s) { a = Relu (x) b = Neg (x) c = Abs (x) s = SequenceConstruct (a, b, c) })");
  const Tensor x = Tensor::From<float>({4}, {1, -2, 3, -4}).value();
  Traffic();
  const std::vector<Tensor> items = session->Run({{"x", x}}).value()[0].items();
  EXPECT_THAT(Traffic(), ElementsAre(1, 3, 1));
  ASSERT_EQ(items.size(), 3);
  EXPECT_THAT(items[0].data<float>(), ElementsAre(1, 0, 3, 0));
  EXPECT_THAT(items[2].data<float>(), ElementsAre(1, 2, 3, 4));
}

TEST_P(GpuResidence, ADecodingStepMovesOnlyTheTokenAndTheLogits) {
  const auto session = Compile(R"(
      g (int64[1,1,1] token, float[1,1,n,4] past) => (logits, present)
        <float[2,4] table = {1.0, 2.0, 3.0, 4.0, -1.0, 0.5, 0.0, 2.0}> {
        x = Gather (table, token)
        present = Concat <axis = 2> (past, x)
        keys = Transpose <perm = [0, 1, 3, 2]> (present)
        scores = MatMul (x, keys)
        weights = Softmax (scores)
        logits = MatMul (weights, present)
      })",
                               {.state = {{"past", "present"}}});
  for (int64_t step = 0; step < 20; ++step) {
    Traffic();
    ASSERT_THAT(session->Run({{"token", Tensor::From<int64_t>({1, 1, 1}, {step % 2}).value()}}),
                IsOk());
    // The first step uploads the table too.
    EXPECT_THAT(Traffic(), ElementsAre(step == 0 ? 2 : 1, 1, 1));
  }
  EXPECT_EQ(session->state()->Get("past")->data<float>()[19 * 4 + 1], 0.5F);
}

TEST_P(GpuResidence, ATrainingStepMovesOnlyTheBatchAndTheLoss) {
  Graph model = ParseGraph(R"(
      g (float[n,2,6,6] x) => (y) <float[1] w = {0.0}, float[1] m = {0.0},
          float[3] one = {1.0, 1.0, 1.0}, float[3] zero = {0.0, 0.0, 0.0},
          float[3] mean = {0.0, 0.0, 0.0}, float[3] variance = {1.0, 1.0, 1.0}, float ratio = {0.25}> {
        c = Conv (x, w)
        b = BatchNormalization (c, one, zero, mean, variance)
        r = Relu (b)
        p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)
        f = Flatten (p)
        d = Dropout (f, ratio)
        y = Gemm (d, m)
      })");
  for (Value& value : model.values) {
    if (value.name == "w") value.constant = Uniform({3, 2, 3, 3});
    if (value.name == "m") value.constant = Uniform({12, 5}, 2);
  }
  model = WithCrossEntropy(model, "labels").value();
  const Batch batch({{"x", Uniform({4, 2, 6, 6}, 3)},
                     {"labels", Tensor::From<int64_t>({4}, {0, 3, 1, 3}).value()}});
  const TrainerOptions options = {{.kind = OptimizerOptions::Kind::kAdam, .epsilon = 1e-3}};
  runtime();
  const auto on_gpu = Trainer::Create(runtime_, model, options).value();
  const auto on_cpu = Trainer::Create(MakeRuntime(), model, options).value();
  for (int step = 0; step < 3; ++step) {
    Traffic();
    EXPECT_NEAR(on_gpu->Step(batch).value().loss, on_cpu->Step(batch).value().loss, 1e-4);
    // The labels go up once for the loss, and once for its gradient.
    if (step > 0) EXPECT_THAT(Traffic(), ElementsAre(3, 1, 1));
  }
  const Checkpoint expected = on_cpu->State().value(), actual = on_gpu->State().value();
  for (const auto& [name, tensor] : expected.tensors)
    EXPECT_EQ(FindDifference(tensor, actual.tensors.at(name), {1e-3, 1e-5}), std::nullopt) << name;
}

TEST_P(GpuResidence, EagerTensorsStayThere) {
  runtime();
  const auto eager = Eager::Create(runtime_).value();
  const EagerTensor x = eager->Upload(Tensor::From<float>({2}, {1, -2}).value()).value();
  EagerTensor y = x;
  for (int i = 0; i < 3; ++i) y = eager->Apply("Add", {y, x}).value();
  const Tensor copy = y.FetchWhereItLies().Get().value();
  EXPECT_TRUE(copy.on_gpu());
  EXPECT_THAT(y.Read()->data<float>(), ElementsAre(4, -8));
  EXPECT_THAT(Traffic(), ElementsAre(1, 1, 1));
  EXPECT_THAT(copy.ToHost()->data<float>(), ElementsAre(4, -8));
}

TEST_P(GpuResidence, BranchesPassTheirValuesOnThere) {
  const auto session = Compile(R"(
      g (float[4] x, bool c) => (y) {
        r = Relu (x)
        b = If <then_branch = t () => (u) { u = Neg (r) }, else_branch = e () => (v) { v = Abs (r) }> (c)
        y = Exp (b)
      })");
  Traffic();
  EXPECT_THAT(session->Run({{"x", Uniform({4})}, {"c", Tensor::From<bool>({}, {true}).value()}}),
              IsOk());
  EXPECT_THAT(Traffic(), ElementsAre(1, 1, 1));
}

TEST_P(GpuResidence, AnyOtherPlaceOfAnInputGivesTheSameResult) {
  constexpr std::string_view kGraph = "g (float[4] x) => (y) { y = Relu (x) }";
  const Tensor whole = Uniform({5}), x = whole.View({4}, 1).value();
  const Tensor expected = Compile(kGraph)->Run({{"x", x}}).value()[0];
  for (const Tensor& given : {runtime().ToGpu(whole)->View({4}, 1).value(),
                              runtime().ToGpu(x).value(), MakeGpuRuntime()->ToGpu(x).value()}) {
    for (const auto& session :
         {Compile(kGraph), Compile(kGraph, {.kernels = KernelTier::kReference}),
          Session::Compile(MakeRuntime(), ParseGraph(kGraph)).value()})
      EXPECT_TRUE(session->Run({{"x", given}}).value()[0] == expected);
  }
}

TEST_P(GpuResidence, WhatNeedsTheHostRefusesATensorOnTheGpu) {
  const Tensor x = runtime().ToGpu(Uniform({2, 2})).value();
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  const Graph constant = GraphBuilder(21).AddConstant("x", x).AddOutput("x").Build();
  const Graph attribute =
      GraphBuilder(21).AddNode("Constant", {}, {"x"}, {{"value", x}}).AddOutput("x").Build();
  for (const absl::Status& status :
       {WriteTensorFile(folder / "x.npy", x), WriteTensorFile(folder / "x.pb", x),
        WriteValueFile(folder / "o.pb", x, ValueKind::kOptionalTensor), SerializeIdx(x).status(),
        Tensor::FromItems(DType::kFloat32, {{x}}).status(),
        Session::Compile(runtime_, constant).status(),
        Session::Compile(runtime_, attribute).status(), SaveModel(constant, folder / "m.onnx"),
        DataQueue::Create(runtime(), {{"x", {x}}}, {}).status(),
        WriteCheckpoint(*SystemFiles(), folder / "c", {"sgd", {}, {{"x", x}}})})
    EXPECT_THAT(status, StatusIs(absl::StatusCode::kInvalidArgument, "call ToHost first"));
  EXPECT_TRUE(std::filesystem::is_empty(folder / ""));
}

}  // namespace
}  // namespace temper
