#include <csignal>

#include "runtime/base/file.h"
#include "runtime/formats/idx.h"
#include "runtime/formats/npy.h"
#include "runtime/train/checkpoint.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

class Train : public Cli {
 protected:
  // The class is the place of the brighter of two pixels.
  Train() {
    Tensor images =
        MakeFilled(SmallType(DType::kUint8, {kExamples, 1, 2}), {FillRule::kWide}).value();
    Dims labels;
    for (int64_t i = 0; i < kExamples; ++i)
      labels.push_back(images.data<uint8_t>()[2 * i] < images.data<uint8_t>()[2 * i + 1] ? 1 : 0);
    for (const std::string set : {"data/train", "data/t10k"}) {
      folder_.Write(set + "-images-idx3-ubyte", SerializeIdx(images).value());
      folder_.Write(set + "-labels.npy", SerializeNpy(IndexTensor(labels)).value());
    }
  }

  std::vector<std::string> Arguments(const std::string& checkpoint,
                                     std::vector<std::string> flags) const {
    flags.insert(flags.begin(), {"train", classifier_, "--data", folder_ / "data", "--checkpoint",
                                 folder_ / checkpoint, "--batch", "32", "--learning-rate", "0.1"});
    return flags;
  }

  static constexpr int64_t kExamples = 200;
  const std::string classifier_ = folder_.Write(
      "m.onnxtxt",
      ModelSource(
          R"(g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {0.0, 0.0, 0.0, 0.0}, float r = {0.01}> {
    d = Dropout (x, r)  s = MatMul (d, w)  y = Softmax (s) })"));
};

TEST_F(Train, ReportsAnEpochOfOneStepOnce) {
  const ProcessResult result = Temper({"train", classifier_, "--data", folder_ / "data", "--export",
                                       folder_ / "out.onnx", "--batch", "200", "--epochs", "1"});
  ASSERT_THAT(result.errors, HasSubstr("epoch 1 of 1"));
  EXPECT_EQ(result.errors.find("epoch 1 of 1"), result.errors.rfind("epoch 1 of 1"));
  EXPECT_THAT(result.output, HasSubstr("done after 1 step,"));
}

TEST_F(Train, LearnsAndExportsAModelThatRuns) {
  const Json report =
      TemperJson(Arguments("a", {"--epochs", "20", "--export", folder_ / "out.onnx"}), 0);
  EXPECT_GT(report["test_accuracy"], 0.95);
  EXPECT_EQ(report["steps"], 140);
  ASSERT_THAT(WriteTensorFile(folder_ / "x.npy", Floats({1, 2}, {0, 1})), IsOk());
  EXPECT_GT(TemperJson({"run", folder_ / "out.onnx", "--input", input_},
                       0)["outputs"][0]["first_values"][1],
            0.9);
}

TEST_F(Train, SavesOnAnInterruptAndThenEndsAsAnUnbrokenRun) {
  std::vector<std::string> arguments = Arguments("a", {"--epochs", "1000000", "--json"});
  arguments.insert(arguments.begin(), program_);
  const auto process = Process::Start({arguments}).value();
  while (!process->Wait(absl::Milliseconds(1)) && process->errors().empty()) {
  }
  process->Signal(SIGINT);
  ASSERT_EQ(process->Wait(absl::Minutes(1)), 128 + SIGINT) << process->errors();
  const Json broken = Json::parse(process->output());
  EXPECT_EQ(broken["interrupted"], true);
  const std::string epochs = absl::StrCat(broken["epochs"].get<int>() + 2);
  EXPECT_EQ(TemperJson(Arguments("a", {"--epochs", epochs}), 0)["first_step"], broken["steps"]);
  TemperJson(Arguments("b", {"--epochs", epochs}), 0);
  EXPECT_TRUE(ReadFile(folder_ / "a").value() == ReadFile(folder_ / "b").value());
}

TEST_F(Train, RefusesBadInputAndKeepsTheCheckpoint) {
  TemperJson(Arguments("a", {}), 0);
  const std::string saved = ReadFile(folder_ / "a").value();
  ExpectBadInput(Arguments("a", {"--optimizer", "sgd"}), "/a: it is for the optimizer 'adam'");
  ExpectBadInput(Arguments("a", {"--beta1", "1"}), "beta1 is 1");
  ExpectBadInput(Arguments("a", {"--momentum", "0.9"}), "adam, which has no use for --momentum");
  ExpectBadInput(Arguments("a", {"--export", classifier_}), "would overwrite the input");
  ExpectBadInput(Arguments("a", {"--export", folder_ / "x.npy"}), "is not a model");
  ExpectBadInput(Arguments("a", {"--export", folder_ / "data"}), "Is a directory");
  ExpectBadInput(Arguments("a", {"--export", folder_ / "x.npy/out.onnx"}), "cannot write");
  ExpectBadInput(Arguments("a", {"--freeze", "v"}), "begins with 'v'");
  ExpectBadInput(Arguments("a", {"--start-from", folder_ / "none"}), "none: No such file");
  ExpectBadInput(
      Arguments("a",
                {"--test-data",
                 folder_.Write("n.npy", SerializeNpy(Floats({2, 2}, {0, 0, NAN, 0})).value())}),
      "n.npy: example 1 holds nan");
  ExpectBadInput(Arguments("b", {"--scale", "1e300"}), "before any weight has changed");
  ExpectBadInput(
      Arguments("a",
                {"--labels",
                 folder_.Write("l.npy", SerializeNpy(IndexTensor(Dims(kExamples, 2))).value())}),
      "only 2 classes");
  ExpectBadInput(Arguments("a", {"--labels", folder_ / "x.npy"}), "x.npy: it holds float[2]");
  ExpectBadInput(Arguments("m.onnxtxt", {}), "no safetensors file");
  EXPECT_TRUE(ReadFile(folder_ / "a").value() == saved);
}

TEST_F(Train, TakesAModelAsExportersWriteIt) {
  std::vector<std::string> arguments = Arguments("a", {"--epochs", "20", "--freeze", "offset"});
  arguments[1] = folder_.Write("merged.onnxtxt", ModelSource(R"(g (float[N,2] x) => (float[N,2] y)
    <float[2] one = {1.0, 1.0}, float[2] zero = {0.0, 0.0}, float[2] offset = {0.5, 0.5}> {
    mean = Identity (zero)  variance = Identity (one)  centered = Sub (x, offset)
    n = BatchNormalization (centered, one, zero, mean, variance)  s = Softmax (n)  y = Identity (s) })"));
  const Json report = TemperJson(arguments, 0);
  EXPECT_GT(report["test_accuracy"], 0.9);
  EXPECT_LT(report["loss"], 0.3);  // A Softmax too many would keep it above 0.31.
  const TensorMap tensors = ReadCheckpoint(*SystemFiles(), folder_ / "a").value().tensors;
  EXPECT_NEAR(tensors.at("variance").data<float>()[0], 1.0 / 12, 0.03);
  EXPECT_FALSE(tensors.contains("offset"));
}

TEST_F(Train, SuggestsTheModelsOwnBatchSizeIfItRunsWithNoOther) {
  std::vector<std::string> arguments = Arguments("a", {});
  arguments[1] = folder_.Write("fixed.onnxtxt", ModelSource(R"(g (float[4,2] x) => (float[4,2] y)
    <float[2] w = {1.0, 1.0}, int64[2] shape = {4, 2}> { m = Mul (x, w)  y = Reshape (m, shape) })"));
  ExpectBadInput(arguments, "with a batch of 32, not the model's 4");
  ExpectBadInput(arguments, "give its own as --batch");
}

TEST_F(Train, SavesNoWeightThatIsNotFinite) {
  std::vector<std::string> arguments = Arguments("a", {"--optimizer", "sgd", "--scale", "1e30"});
  std::ranges::replace(arguments, "32", "200");
  std::ranges::replace(arguments, "0.1", "1e30");
  ExpectBadInput(arguments, "after step 1, which was not saved; try a lower --learning-rate");
  EXPECT_EQ(ReadCheckpoint(*SystemFiles(), folder_ / "a").value().progress.step, 0);
}

TEST_F(Train, WritesWhatPythonsSafetensorsOpens) {
  TemperJson(Arguments("a", {}), 0);
  constexpr const char* kCopy =
      "import sys, safetensors, safetensors.numpy as s; a, b = sys.argv[1:];"
      "s.save_file(s.load_file(a), b, safetensors.safe_open(a, 'np').metadata())";
  ASSERT_THAT(RunAttached({{"python", "-c", kCopy, folder_ / "a", folder_ / "b"}}, true),
              IsOkAndHolds(0));
  EXPECT_EQ(ReadCheckpoint(*SystemFiles(), folder_ / "a").value(),
            ReadCheckpoint(*SystemFiles(), folder_ / "b").value());
}

}  // namespace

}  // namespace temper
