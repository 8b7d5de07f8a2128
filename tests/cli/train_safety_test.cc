// `temper train` loses no work, destroys no file, and trains what the user meant.

#include <sys/stat.h>

#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

#include "runtime/formats/idx.h"
#include "runtime/formats/npy.h"
#include "runtime/train/checkpoint.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

using ::testing::Not;
using Arguments = std::vector<std::string>;

class TrainSafety : public Cli {
 protected:
  static constexpr int64_t kExamples = 2000;
  static constexpr std::string_view kClassifier = R"(g (float[N,2] x) => (float[N,3] y)
    <float[2] mean = {0.485, 0.456}, float[2] deviation = {0.229, 0.224}, float slope = {2.0},
     float[2,3] w = {0.1, 0.2, 0.3, 0.4, 0.5, 0.6}> {
    c = Sub (x, mean)  s = Div (c, deviation)  h = MatMul (s, w)  r = Relu (h)  y = Mul (r, slope) })";

  TrainSafety() {
    folder_.Write("data/train_images.npy", SerializeNpy(Images(1)).value());
    folder_.Write("data/train_labels.npy", Labels(0));
    WriteClassifier({});
  }

  static Tensor Images(int step) {
    std::vector<uint8_t> pixels(2 * kExamples);
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = i * i * step % 251;
    return Tensor::From<uint8_t>({kExamples, 2}, pixels).value();
  }

  static std::string Labels(int first) {
    Dims labels(kExamples);
    for (int64_t i = 0; i < kExamples; ++i) labels[i] = (first + i) % 2;
    return SerializeNpy(IndexTensor(labels)).value();
  }

  void WriteClassifier(const std::map<std::string, std::string>& edits) const {
    folder_.Write("m.onnxtxt", ModelSource(absl::StrReplaceAll(kClassifier, edits)));
  }

  Arguments Train(Arguments flags) const {
    flags.insert(flags.begin(), {"train", folder_ / "m.onnxtxt", "--data", folder_ / "data"});
    return flags;
  }

  // Starts a run of a million epochs, and returns after its first training step.
  std::unique_ptr<Process> StartTraining(Arguments flags, Arguments launcher = {}) const {
    flags.insert(flags.end(), {"--epochs", "1000000", "--batch", "1", "--json"});
    launcher.push_back(program_);
    std::ranges::copy(Train(flags), std::back_inserter(launcher));
    auto process = Process::Start({launcher}).value();
    while (!process->Wait(absl::Milliseconds(1)) && !absl::StrContains(process->errors(), "step")) {
    }
    return process;
  }

  static Checkpoint Read(const std::string& path) {
    return ReadCheckpoint(*SystemFiles(), path).value();
  }

  Tensor Exported(const std::string& name) const {
    const Graph graph = LoadModel(export_).value();
    return std::ranges::find(graph.values, name, &Value::name)->constant;
  }

  const std::string checkpoint_ = folder_ / "run.safetensors";
  const std::string export_ = folder_ / "good.onnx";
};

TEST_F(TrainSafety, EveryStopSignalSavesAndExportsNothing) {
  fs::copy_file(model_, export_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGXCPU}) {
    const auto process = StartTraining({"--checkpoint", checkpoint_, "--export", export_},
                                       {"/usr/bin/env", "--default-signal=HUP"});
    // However many signals come, none may end the process before it has saved.
    do {
      process->Signal(signal);
    } while (!process->Wait(absl::Microseconds(50)));
    ASSERT_EQ(process->Wait(absl::ZeroDuration()), 128 + signal) << process->errors();
    ASSERT_THAT(process->output(), HasSubstr("steps")) << signal;
    EXPECT_EQ(Json::parse(process->output())["steps"], Read(checkpoint_).progress.step);
    EXPECT_TRUE(ReadFile(export_) == ReadFile(model_));
  }
}

TEST_F(TrainSafety, AnInterruptedRunWithoutACheckpointGetsOneAndKeepsTheOldExport) {
  fs::copy_file(model_, export_);
  const std::string other = folder_.Write("good.onnx.safetensors", "mine");
  const auto process = StartTraining({"--export", export_});
  process->Signal(SIGTERM);
  EXPECT_EQ(process->Wait(absl::Minutes(1)), 128 + SIGTERM);
  EXPECT_TRUE(ReadFile(export_) == ReadFile(model_));
  EXPECT_THAT(ReadFile(other), IsOkAndHolds("mine"));
  const Json report = Json::parse(process->output());
  ASSERT_EQ(report["checkpoint"], export_ + ".2.safetensors");
  EXPECT_EQ(TemperJson(Train({"--checkpoint", export_ + ".2.safetensors"}), 0)["first_step"],
            report["steps"]);
}

TEST_F(TrainSafety, SavesTheStepsBeforeOneThatFails) {
  folder_.Write("m.onnxtxt", ModelSource(R"(g (int64[N] x) => (float[N,2] y)
      <float[2,2] w = {0.1, 0.2, 0.3, 0.4}> { y = Gather (w, x) })"));
  Dims rows(kExamples);
  rows[77] = 5;
  folder_.Write("data/train_images.npy", SerializeNpy(IndexTensor(rows)).value());
  const std::string fallback = export_ + ".safetensors";
  ExpectBadInput(Train({"--export", export_, "--batch", "2"}), "saved in " + fallback);
  ExpectBadInput(Train({"--export", export_, "--batch", "2", "--checkpoint", checkpoint_}),
                 "saved in " + checkpoint_);
  ASSERT_TRUE(Exists(fallback));
  EXPECT_GT(Read(fallback).progress.step, 0);
  EXPECT_EQ(Read(fallback), Read(checkpoint_));
  EXPECT_FALSE(Exists(export_) || Exists(export_ + ".2.safetensors"));
}

TEST_F(TrainSafety, LeavesNoFileAfterWeightsThatAreNotFinite) {
  for (const char* batch : {"64", "2000"}) {
    ExpectBadInput(Train({"--export", export_, "--learning-rate", "1e300", "--batch", batch}),
                   "not saved");
    EXPECT_FALSE(Exists(export_ + ".safetensors"));
  }
}

TEST_F(TrainSafety, SavesBesideTheExportWhenItsCheckpointCannotBeWritten) {
  const auto process = StartTraining({"--checkpoint", folder_ / "gone/run", "--export", export_});
  // A save may make the folder again before the file has taken its place.
  std::error_code error;
  int moves = 0;
  do {
    fs::rename(folder_ / "gone", folder_ / absl::StrCat("moved", moves++));
    fs::create_symlink(model_, folder_ / "gone", error);
  } while (error);
  process->Signal(SIGTERM);
  EXPECT_EQ(process->Wait(absl::Minutes(1)), 2);
  ASSERT_THAT(process->output(), HasSubstr("saved in " + export_ + ".safetensors"));
  EXPECT_GT(Read(export_ + ".safetensors").progress.step, 0);
}

TEST_F(TrainSafety, GivesACheckpointBesideTheExportTheExportsMode) {
  fs::copy_file(model_, export_);
  chmod(export_.c_str(), 0600);
  const auto process = StartTraining({"--export", export_});
  process->Signal(SIGTERM);
  EXPECT_EQ(process->Wait(absl::Minutes(1)), 128 + SIGTERM);
  EXPECT_EQ(fs::status(export_ + ".safetensors").permissions(), fs::perms{0600});
}

TEST_F(TrainSafety, NamesTheDataFileOfTheModelThatItsExportReplaces) {
  Graph earlier = ParseGraph("g () => (w) <float[1] w = {0.0}> {}");
  earlier.values[earlier.outputs[0].value].constant = Floats({300}, std::vector(300, 1.0));
  const std::string path = folder_ / "out/m.onnx";
  ASSERT_THAT(SaveModel(earlier, path, {.max_model_bytes = 0}), IsOk());
  std::string data;
  for (const fs::path& file : fs::directory_iterator(folder_ / "out")) {
    if (file != path) data = file.filename();
  }
  EXPECT_THAT(Temper(Train({"--export", path})).output, HasSubstr(data + " held the weights"));
  EXPECT_TRUE(Exists(folder_ / ("out/" + data)));
  EXPECT_EQ(TemperJson(Train({"--export", path}), 0)["earlier_data"], Json::array());
}

TEST_F(TrainSafety, SavesWhenItsOutputPipeIsClosed) {
  // The reader has gone before the command starts, so its first line meets a closed pipe.
  Arguments arguments = {"/bin/bash", "-c", R"(exec 3> >(:); wait $!; exec "$@" >&3 2>&3)", "-",
                         program_};
  std::ranges::copy(Train({"--checkpoint", checkpoint_, "--export", export_}),
                    std::back_inserter(arguments));
  EXPECT_EQ(RunProcess({arguments}, absl::Minutes(1)).value().status, 128 + SIGPIPE);
  EXPECT_GT(Read(checkpoint_).progress.step, 0);
  EXPECT_FALSE(Exists(export_));
}

TEST_F(TrainSafety, IgnoresAHangUpUnderNohup) {
  const auto process = StartTraining({"--checkpoint", checkpoint_}, {"/usr/bin/env", "nohup"});
  process->Signal(SIGHUP);
  process->Signal(SIGTERM);
  EXPECT_EQ(process->Wait(absl::Minutes(1)), 128 + SIGTERM);
}

TEST_F(TrainSafety, RefusesToResumeWithOtherDataOrAnotherModel) {
  const Arguments first = Train({"--checkpoint", checkpoint_});
  TemperJson(first, 0);
  const Checkpoint saved = Read(checkpoint_);
  const auto expect_refusal = [&](Arguments flags, const std::string& difference) {
    flags.insert(flags.end(), {"--checkpoint", checkpoint_, "--export", export_});
    ExpectBadInput(Train(flags), absl::StrCat("its ", difference, " ("));
  };
  expect_refusal({"--scale", "0.5"}, "scale");
  ExpectBadInput(Train({"--checkpoint", checkpoint_, "--scale", "0.5"}), "with --start-from");
  expect_refusal({"--labels", folder_.Write("other.npy", Labels(1))}, "labels");
  for (const auto& [from, to, difference] : {std::array<std::string, 3>{"Relu", "Tanh", "model"},
                                             {"0.229", "0.3", "model"},
                                             {"{2.0}", "{3.0}", "model"},
                                             {"Mul (r,", "Mul (h,", "model"},
                                             {"0.6}", "0.7}", "initial_weights"}}) {
    WriteClassifier({{from, to}});
    expect_refusal({}, difference);
  }
  WriteClassifier({});
  folder_.Write("data/train_images.npy", SerializeNpy(Images(3)).value());
  expect_refusal({}, "data");
  EXPECT_FALSE(Exists(export_));
  EXPECT_EQ(Read(checkpoint_), saved);
}

TEST_F(TrainSafety, ResumesWithTheSameDataAndModelInAnotherForm) {
  const Json first = TemperJson(Train({"--checkpoint", checkpoint_}), 0);
  fs::remove(folder_ / "data/train_images.npy");
  folder_.Write("data/train-images-idx2-ubyte", SerializeIdx(Images(1)).value());
  WriteClassifier({{"h = ", "hidden = "}, {"(h)", "(hidden)"}});
  EXPECT_EQ(TemperJson(Train({"--checkpoint", checkpoint_, "--epochs", "2", "--learning-rate",
                              "0.01", "--batch", "50"}),
                       0)["first_step"],
            first["steps"]);
}

TEST_F(TrainSafety, TakesOtherSettingsAfterARunThatSavedNoStep) {
  ExpectBadInput(Train({"--checkpoint", checkpoint_, "--scale", "1e300"}), "in step 1");
  EXPECT_GT(TemperJson(Train({"--checkpoint", checkpoint_}), 0)["steps"], 0);
}

TEST_F(TrainSafety, StartsANewRunFromACheckpointsWeightsWhenAsked) {
  TemperJson(Train({"--checkpoint", checkpoint_}), 0);
  WriteClassifier({{"Relu", "Tanh"}});
  const Arguments tuning =
      Train({"--start-from", checkpoint_, "--checkpoint", folder_ / "new", "--export", export_,
             "--scale", "0.5", "--optimizer", "sgd", "--learning-rate", "1e-30"});
  EXPECT_EQ(TemperJson(tuning, 0)["first_step"], 0);
  EXPECT_EQ(Exported("w"), Read(checkpoint_).tensors.at("w"));
  EXPECT_GT(TemperJson(tuning, 0)["first_step"], 0);
  ExpectBadInput(Train({"--start-from", checkpoint_, "--checkpoint", checkpoint_}),
                 "would replace");
  WriteClassifier({{" w", " v"}});
  ExpectBadInput(tuning, "the model has no weight 'w'");
}

TEST_F(TrainSafety, RefusesASecondTrainerUntilTheFirstHasEnded) {
  const auto process = StartTraining({"--checkpoint", checkpoint_});
  fs::create_symlink(checkpoint_, folder_ / "link");
  for (const std::string& path :
       {checkpoint_, folder_ / "link", folder_ / "data/../run.safetensors"})
    ExpectBadInput(Train({"--checkpoint", path}), "another trainer is using it");
  process->Signal(SIGKILL);
  process->Wait(absl::Minutes(1));
  TemperJson(Train({"--checkpoint", checkpoint_}), 0);
  EXPECT_FALSE(Exists(folder_ / ".run.safetensors.temper-lock"));
}

TEST_F(TrainSafety, ChangesNoFileButItsOutputsAndKeepsTheirModesAndLinks) {
  const std::string partial = folder_.Write("good.onnx.partial", "mine");
  fs::create_symlink("private/run", checkpoint_);
  TemperJson(Train({"--checkpoint", checkpoint_, "--export", export_}), 0);
  for (const std::string& path : {checkpoint_, export_}) chmod(path.c_str(), 0600);
  const Json report =
      TemperJson(Train({"--checkpoint", checkpoint_, "--export", export_, "--epochs", "2"}), 0);
  EXPECT_THAT(ReadFile(partial), IsOkAndHolds("mine"));
  for (const std::string& path : {checkpoint_, export_})
    EXPECT_EQ(fs::status(path).permissions(), fs::perms{0600}) << path;
  ASSERT_TRUE(fs::is_symlink(checkpoint_));
  EXPECT_EQ(report["steps"], Read(folder_ / "private/run").progress.step);
  fs::create_symlink("m.onnxtxt", folder_ / "model.onnx");
  ExpectBadInput(Train({"--export", folder_ / "model.onnx"}), "would overwrite the input");
  fs::create_symlink("later", folder_ / "later.onnx");
  ExpectBadInput(Train({"--export", folder_ / "later.onnx", "--checkpoint", folder_ / "later"}),
                 "would overwrite the input");
}

TEST_F(TrainSafety, LeavesAMeanADeviationAndAMaskAndListsWhatItTrains) {
  Graph model = ParseGraph(
      absl::StrReplaceAll(kClassifier, {{"float slope = {2.0}", "float[3] mask = {0.0, 0.0, 0.0}"},
                                        {"Mul (r, slope)", "Add (r, mask)"}}));
  const Tensor mask = Floats({3}, {0, 0, -INFINITY});
  std::ranges::find(model.values, "mask", &Value::name)->constant = mask;
  Arguments arguments = Train({"--export", export_});
  arguments[1] = folder_.Write("masked.onnx", SerializeModel(model).value());
  const ProcessResult result = Temper(arguments);
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.errors, HasSubstr("trains: w\nleaves: deviation, as a mean or deviation"));
  EXPECT_EQ(Exported("mean"), Floats({2}, {0.485, 0.456}));
  EXPECT_EQ(Exported("deviation"), Floats({2}, {0.229, 0.224}));
  EXPECT_EQ(Exported("mask"), mask);
  arguments.insert(arguments.end(), {"--unfreeze", "dev"});
  const Json report = TemperJson(arguments, 0);
  EXPECT_EQ(report["trained"], Json({"deviation", "w"}));
  EXPECT_EQ(report["fixed"]["mask"], "a mask");
  EXPECT_NE(Exported("deviation"), Floats({2}, {0.229, 0.224}));
  arguments.back() = "mask";
  const std::string errors = Temper(arguments).errors;
  EXPECT_THAT(errors, HasSubstr("the weight 'mask' is not finite"));
  EXPECT_THAT(errors, Not(HasSubstr("learning-rate")));
}

TEST_F(TrainSafety, ListsTheFilesOfWhichEitherCouldBeMeant) {
  const Arguments arguments = Train({"--export", export_});
  const auto expect_list = [&](const std::string& first, const std::string& second) {
    ExpectBadInput(arguments,
                   absl::StrCat(folder_ / "data/", first, ", ", folder_ / "data/", second));
  };
  for (const std::string part : {"images", "labels"}) {
    const std::string old = folder_ / ("data/train_" + part + "-old.npy");
    fs::copy_file(folder_ / ("data/train_" + part + ".npy"), old);
    expect_list("train_" + part + "-old.npy", "train_" + part + ".npy");
    fs::remove(old);
  }
  // An archive beside its file is no second choice, unless it holds something else.
  const std::string plain = folder_.Write("data/t10k-images", SerializeIdx(Images(1)).value());
  folder_.Write("data/t10k-labels.npy", Labels(0));
  ASSERT_THAT(RunAttached({{"gzip", "--keep", plain}}, true), IsOkAndHolds(0));
  TemperJson(arguments, 0);
  folder_.Write("data/t10k-images", SerializeIdx(Images(3)).value());
  expect_list("t10k-images", "t10k-images.gz");
}

TEST_F(TrainSafety, RefusesAnIdxFileThatIsTooLargeByItsHeader) {
  // The header announces 65,537 rows of 65,536 bytes, and none follows.
  const std::string path =
      folder_.Write("large", std::string("\0\0\x08\x02\0\x01\0\x01\0\x01\0\0", 12));
  ASSERT_THAT(RunAttached({{"gzip", "--keep", path}}, true), IsOkAndHolds(0));
  const std::string padded = folder_.Write("padded", SerializeIdx(Images(1)).value());
  const auto expect_refusal = [&](const std::string& data, const std::string& message) {
    Arguments arguments = Train({"--export", export_, "--labels", folder_ / "x.npy"});
    arguments[3] = data;
    ExpectBadInput(arguments, message);
  };
  for (const std::string& data : {path, path + ".gz"})
    expect_refusal(data, "4295032844 bytes, more than the limit");
  fs::resize_file(padded, 5000);
  expect_refusal(padded, "needs 4000 bytes, but more follow");
}

}  // namespace
}  // namespace temper
