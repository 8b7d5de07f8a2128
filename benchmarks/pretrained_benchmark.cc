// Times pretrained models under Temper and ONNX Runtime, and fails if their outputs differ.
#include <benchmark/benchmark.h>

#include <iostream>

#include "benchmarks/turns.h"
#include "kernels/builtin.h"
#include "kernels/testing/error_bound.h"
#include "kernels/testing/fill.h"
#include "kernels/testing/node_draft.h"
#include "runtime/onnx/model.h"
#include "runtime/session/session.h"
#include "runtime/tensor/convert.h"
#include "tests/support/peer/onnx_runtime.h"

namespace temper {
namespace {

constexpr int kTurns = 7;
constexpr int kRunsPerTurn = 3;
constexpr double kMaxDifference = 2e-5;  // Relative to the largest output element.

// Returns a batch of random tokens, in which each sentence has more padding than the one before.
TensorMap Sentences(int64_t batch, int64_t length) {
  Random random(1);
  std::vector<double> words, mask;
  for (int64_t i = 0; i < batch * length; ++i) {
    const bool is_word = i % length < length - i / length * length / (2 * batch);
    mask.push_back(is_word ? 1 : 0);
    words.push_back(is_word ? static_cast<double>(random.Between(1000, 30000)) : 0);
  }
  const auto tensor = [&](const std::vector<double>& values) {
    return SmallTensor(DType::kInt64, {batch, length}, values);
  };
  return {{"input_ids", tensor(words)},
          {"attention_mask", tensor(mask)},
          {"token_type_ids", tensor(std::vector<double>(words.size()))}};
}

TensorMap Images(int64_t batch) {
  return {{"image", MakeFilled(SmallType(DType::kFloat32, {batch, 3, 224, 224}), {}).value()}};
}

// Returns the largest difference, relative to the largest expected element.
double Difference(const Tensor& expected, const Tensor& actual) {
  if (expected.type() != actual.type()) return kUndefined;
  const std::vector<double> wanted = ToDoubles(expected), got = ToDoubles(actual);
  double largest = 0;
  for (size_t i = 0; i < got.size(); ++i)
    largest = std::max(largest, std::isfinite(got[i]) ? std::abs(got[i] - wanted[i]) : kUndefined);
  return largest / std::ranges::max(FiniteMagnitudes(expected));
}

void Compare(benchmark::State& state, const std::filesystem::path& model, const TensorMap& inputs,
             int threads, bool* all_match) {
  const auto ours =
      Session::Compile(Runtime::Create(BuiltinRegistry(), {.threads = threads}).value(),
                       LoadModel(model).value())
          .value();
  const auto theirs = OnnxRuntimeSession::Load(model, threads);
  const double difference =
      Difference(theirs->Run(inputs).value()[0], ours->Run(inputs).value()[0]);
  *all_match = *all_match && difference <= kMaxDifference;
  state.counters["difference"] = difference;
  std::tie(state.counters["temper_ms"], state.counters["onnxruntime_ms"]) =
      TimeInTurns(state, *ours, *theirs, inputs, kRunsPerTurn);
}

}  // namespace
}  // namespace temper

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc != 2) {
    std::cerr << "usage: pretrained_benchmark FOLDER, which `make pretrained` fills\n";
    return 2;
  }
  const std::filesystem::path folder = argv[1];
  bool all_match = true;
  for (const int threads : {1, 2}) {
    const auto add = [&](const std::string& model, const std::string& shape,
                         const temper::TensorMap& inputs) {
      benchmark::RegisterBenchmark(absl::StrCat(model, "/", shape, "/threads:", threads),
                                   temper::Compare, folder / (model + ".onnx"), inputs, threads,
                                   &all_match)
          ->Iterations(temper::kTurns)
          ->UseManualTime()
          ->Unit(benchmark::kMillisecond);
    };
    for (const auto& [batch, length] : {std::pair(1, 16), {1, 128}, {1, 512}, {8, 37}, {8, 128}})
      add("minilm", absl::StrCat(batch, "x", length), temper::Sentences(batch, length));
    for (const int batch : {1, 4}) add("resnet50", absl::StrCat(batch), temper::Images(batch));
  }
  benchmark::RunSpecifiedBenchmarks();
  if (!all_match) std::cerr << "Some outputs differ from ONNX Runtime's.\n";
  return all_match ? 0 : 1;
}
