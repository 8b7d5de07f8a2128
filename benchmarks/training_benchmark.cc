// Times a training step of ResNet-50 at batch 8 under Temper and PyTorch:
// training_benchmark PYTHON SCRIPT [FLAG]...

#include <benchmark/benchmark.h>

#include <iostream>

#include "benchmarks/peer_process.h"
#include "benchmarks/turns.h"
#include "kernels/builtin.h"
#include "repro/launch/temporary_folder.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/onnx/model.h"
#include "runtime/onnx/tensor_file.h"
#include "runtime/train/trainer.h"

namespace temper {
namespace {

// Runs training steps in pytorch_steps.py, which writes the model and a batch before it is ready.
struct PyTorchTrainer {
  absl::Status Run(const TensorMap& /*inputs*/) {
    losses.push_back(process.Ask());
    return absl::OkStatus();
  }

  PeerProcess process;
  std::vector<double> losses;
};

struct OurTrainer {
  absl::Status Run(const TensorMap& inputs) {
    ABSL_ASSIGN_OR_RETURN(const StepResult result, trainer->Step(Batch(inputs)));
    losses.push_back(result.loss);
    return absl::OkStatus();
  }

  std::shared_ptr<Trainer> trainer;
  std::vector<double> losses;
};

void TimeTrainingSteps(benchmark::State& state, const std::string& python,
                       const std::string& script) {
  const auto threads = static_cast<int>(state.range(0));
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  PyTorchTrainer theirs{
      PeerProcess({{python, script, folder / "", absl::StrCat(threads),
                    state.range(1) != 0 ? "channels_last" : "contiguous_format"}})};
  const Graph model = WithCrossEntropy(LoadModel(folder / "model.onnx").value(), "labels").value();
  OurTrainer ours{Trainer::Create(Runtime::Create(BuiltinRegistry(), {.threads = threads}).value(),
                                  model, {{.learning_rate = 1e-4, .momentum = 0.9}})
                      .value()};
  const TensorMap batch = {{"image", ReadTensorFile(folder / "image.npy").value()},
                           {"labels", ReadTensorFile(folder / "labels.npy").value()}};
  std::tie(state.counters["temper_ms"], state.counters["pytorch_ms"]) =
      TimeInTurns(state, ours, theirs, batch, 2);
  // Only the first two losses are compared, because rounding soon makes the two runs diverge.
  for (const int step : {0, 1})
    state.counters[absl::StrCat("loss", step + 1, "_ratio")] =
        ours.losses[step] / theirs.losses[step];
}

}  // namespace

}  // namespace temper

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc != 3) {
    std::cerr << "usage: training_benchmark PYTHON SCRIPT\n";
    return 2;
  }
  benchmark::RegisterBenchmark("resnet50_step", temper::TimeTrainingSteps, argv[1], argv[2])
      ->ArgNames({"threads", "channels_last"})
      ->ArgsProduct({{1, 2}, {0, 1}})
      ->Iterations(3)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
