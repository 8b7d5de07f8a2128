// Temper's side of gpu_comparison.py: gpu_benchmark DEVICE MODEL RUNS NAME=FILE...
//
// Prints the median time of a run in milliseconds, and writes the first output beside the model, as
// a .npy file. Floats are on the GPU before a run, and its outputs stay there. A model with a past
// is a decoder. Its run takes the tokens of its input one by one, and fetches each one's logits.

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

#include "kernels/builtin.h"
#include "runtime/base/threading.h"
#include "runtime/onnx/model.h"
#include "runtime/onnx/tensor_file.h"
#include "runtime/session/kernel_timer.h"
#include "runtime/session/session.h"
#include "sanitizers/seams/device_choice.h"

namespace temper {
namespace {

absl::StatusOr<Tensor> Decode(const Session& session, const TensorMap& inputs) {
  ABSL_RETURN_IF_ERROR(session.state()->Reset());
  std::vector<Tensor> outputs;
  for (int64_t token = 0; token < inputs.begin()->second.elements(); ++token) {
    TensorMap step;
    for (const auto& [name, all] : inputs) {
      ABSL_ASSIGN_OR_RETURN(step[name], all.View({1, 1}, token));
    }
    ABSL_ASSIGN_OR_RETURN(outputs, session.Run(step));
  }
  return outputs[0];
}

absl::StatusOr<Tensor> RunOnce(const Session& session, const TensorMap& inputs) {
  if (session.state() != nullptr) return Decode(session, inputs);
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                        session.Run(inputs, {.outputs_on_gpu = true}));
  ABSL_RETURN_IF_ERROR(outputs[0].WaitForGpu());
  return outputs[0];
}

absl::Status Measure(std::span<char* const> arguments) {
  int runs = 0;
  if (arguments.size() < 4 || !absl::SimpleAtoi(arguments[2], &runs) || runs < 1)
    return Invalid("usage: gpu_benchmark cuda|simgpu MODEL RUNS NAME=FILE...");
  const bool is_real = std::string_view(arguments[0]) == "cuda";
  std::filesystem::path model = arguments[1];
  ABSL_ASSIGN_OR_RETURN(const auto gpu, OpenDevice(is_real ? Device::kCuda : Device::kSimGpu));
  ABSL_ASSIGN_OR_RETURN(const auto runtime,
                        Runtime::Create(BuiltinRegistry(), {.threads = 1, .gpu = gpu}));
  ABSL_ASSIGN_OR_RETURN(const Graph graph, LoadModel(model));
  ABSL_ASSIGN_OR_RETURN(const auto session,
                        Session::Compile(runtime, graph, {.state = FindPastAndPresent(graph)}));
  TensorMap inputs;
  for (const std::string_view argument : arguments.subspan(3)) {
    const std::pair<std::string, std::string> named = absl::StrSplit(argument, '=');
    ABSL_ASSIGN_OR_RETURN(const Tensor input, ReadTensorFile(named.second));
    ABSL_ASSIGN_OR_RETURN(inputs[named.first],
                          IsFloat(input.dtype()) ? runtime->ToGpu(input) : input);
  }
  ABSL_ASSIGN_OR_RETURN(const Tensor first, RunOnce(*session, inputs));
  const std::shared_ptr<Threading> clock = SystemThreading();
  std::vector<absl::Duration> times;
  while (std::ssize(times) < runs) {
    const absl::Duration start = clock->Now();
    ABSL_RETURN_IF_ERROR(RunOnce(*session, inputs).status());
    times.push_back(clock->Now() - start);
  }
  std::cout << absl::ToDoubleMilliseconds(MedianOf(times)) << "\n";
  ABSL_ASSIGN_OR_RETURN(const Tensor output, first.ToHost());
  return WriteTensorFile(model.replace_extension(".npy"), output);
}

}  // namespace
}  // namespace temper

int main(int argc, char** argv) {
  const absl::Status status = temper::Measure(std::span(argv, argc).subspan(1));
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
