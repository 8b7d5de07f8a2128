// The C++ programs of docs/runtime.md and docs/training.md, as release 0.1.0 printed them. Users
// have copied them, so they must compile and run unchanged. Only public headers may be included
// here.

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "kernels/builtin.h"
#include "runtime/graph/builder.h"
#include "runtime/onnx/model.h"
#include "runtime/session/session.h"
#include "runtime/train/trainer.h"

namespace {

// NOLINTBEGIN(google-build-using-namespace)
// clang-format off
absl::StatusOr<std::vector<temper::Tensor>> Classify(const temper::Tensor& image) {
  using namespace temper;
  ABSL_ASSIGN_OR_RETURN(auto runtime, Runtime::Create(BuiltinRegistry(), {.threads = 2}));
  ABSL_ASSIGN_OR_RETURN(Graph graph, LoadModel("resnet50.onnx"));
  ABSL_ASSIGN_OR_RETURN(auto session, Session::Compile(runtime, std::move(graph)));
  return session->Run({{"image", image}});
}
// clang-format on
// NOLINTEND(google-build-using-namespace)

}  // namespace

namespace temper {
namespace {

// clang-format off
Graph BuildWithoutAFile() {
  GraphBuilder builder(/*opset=*/21);
  builder.AddInput("x", {DType::kFloat32, {{{.symbol = "N"}, {.size = 2}}}})
      .AddConstant("w", Tensor::From<float>({2, 1}, {1, -1}).value())
      .AddNode("MatMul", {"x", "w"}, {"y"})
      .AddOutput("y");
  Graph graph = builder.Build();
  return graph;
}

absl::Status TrainAndSave(const std::shared_ptr<Runtime>& runtime, const Graph& model,
                          const Tensor& images, const Tensor& labels) {
  ABSL_ASSIGN_OR_RETURN(Graph with_loss, WithCrossEntropy(model, "labels"));
  ABSL_ASSIGN_OR_RETURN(auto trainer, Trainer::Create(runtime, std::move(with_loss),
                                                      {.optimizer = {.momentum = 0.9}}));
  ABSL_ASSIGN_OR_RETURN(
      auto queue, DataQueue::Create(*runtime, {{"image", {images}}, {"labels", {labels}}},
                                    {.batches = {.batch_size = 64, .epochs = 3, .shuffle = true}}));
  ABSL_RETURN_IF_ERROR(trainer->Train(*queue, [](const StepResult&, const Batch&) { return true; }));
  ABSL_RETURN_IF_ERROR(trainer->Save("run.safetensors").Wait());
  return absl::OkStatus();
}
// clang-format on

// The programs name their files without a folder, so each test runs in an empty one.
class DocsPrograms : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    std::filesystem::current_path(folder_);
  }
  void TearDown() override {
    std::filesystem::current_path(previous_folder_);
    std::filesystem::remove_all(folder_);
  }

  // Scores two classes as `image` times a 2x2 matrix.
  static Graph Classifier(const Tensor& matrix) {
    return GraphBuilder(21)
        .AddInput("image", {DType::kFloat32, {{{.symbol = "N"}, {.size = 2}}}})
        .AddConstant("w", matrix)
        .AddNode("MatMul", {"image", "w"}, {"scores"})
        .AddOutput("scores")
        .Build();
  }

  static Tensor Matrix(const std::vector<float>& values) {
    return Tensor::From<float>({std::ssize(values) / 2, 2}, values).value();
  }

  const std::filesystem::path previous_folder_ = std::filesystem::current_path();
  std::string folder_ = std::filesystem::absolute(::testing::TempDir()) / "temper-docs-XXXXXX";
  const std::shared_ptr<Runtime> runtime_ =
      Runtime::Create(BuiltinRegistry(), {.threads = 1}).value();
};

TEST_F(DocsPrograms, ClassifyLoadsAndRunsAModel) {
  ASSERT_EQ(SaveModel(Classifier(Matrix({0, 1, 2, 0})), "resnet50.onnx"), absl::OkStatus());
  EXPECT_EQ(Classify(Matrix({3, 4})).value().at(0), Matrix({8, 3}));
}

TEST_F(DocsPrograms, TheBuildersGraphRuns) {
  const auto session = Session::Compile(runtime_, BuildWithoutAFile()).value();
  EXPECT_EQ(session->Run({{"x", Matrix({5, 3, 1, 2})}}).value().at(0),
            Tensor::From<float>({2, 1}, {2, -1}).value());
}

TEST_F(DocsPrograms, TrainingLearnsAndLeavesACheckpoint) {
  // Each example is 1 at the index of its class.
  std::vector<float> images;
  std::vector<int64_t> labels;
  for (int64_t i = 0; i < 128; ++i) {
    labels.push_back(i % 2);
    images.insert(images.end(), {i % 2 == 0 ? 1.0F : 0.0F, i % 2 == 1 ? 1.0F : 0.0F});
  }
  const Graph model = Classifier(Matrix({0, 0, 0, 0}));
  ASSERT_EQ(
      TrainAndSave(runtime_, model, Matrix(images), Tensor::From<int64_t>({128}, labels).value()),
      absl::OkStatus());

  const Checkpoint checkpoint = ReadCheckpoint(*SystemFiles(), "run.safetensors").value();
  EXPECT_EQ(checkpoint.progress.step, 6);
  EXPECT_EQ(checkpoint.progress.data_position, 3 * 128);
  ASSERT_EQ(SaveModel(WithWeights(model, checkpoint.Weights()).value(), "resnet50.onnx"),
            absl::OkStatus());
  const Tensor scores = Classify(Matrix({1, 0, 0, 1})).value().at(0);
  EXPECT_GT(scores.data<float>()[0], scores.data<float>()[1]);
  EXPECT_LT(scores.data<float>()[2], scores.data<float>()[3]);
}

}  // namespace
}  // namespace temper
