// fashion_mnist FOLDER trains a small CNN with `temper train`, and checks the exported model's
// accuracy with ONNX Runtime.

#include <iostream>
#include <nlohmann/json.hpp>

#include "repro/launch/builds.h"
#include "repro/launch/process.h"
#include "repro/launch/temporary_folder.h"
#include "runtime/base/file.h"
#include "runtime/onnx/model.h"
#include "runtime/train/batcher.h"
#include "tests/support/peer/cnns.h"
#include "tests/support/peer/onnx_runtime.h"

namespace temper {
namespace {

constexpr double kWantedAccuracy = 0.88;

absl::StatusOr<double> OnnxRuntimeAccuracy(const std::filesystem::path& model,
                                           const std::filesystem::path& data) {
  ABSL_ASSIGN_OR_RETURN(const Tensor images, ReadDataFile(data / "t10k-images-idx3-ubyte.gz"));
  ABSL_ASSIGN_OR_RETURN(const Tensor labels, ReadDataFile(data / "t10k-labels-idx1-ubyte.gz"));
  const Batcher batcher =
      Batcher::Create(
          {{"image",
            {images.View({labels.elements(), 1, 28, 28}).value(), DType::kFloat32, 1.0 / 255}}},
          {})
          .value();
  const auto session = OnnxRuntimeSession::Load(model, 1);
  double right = 0;
  for (int64_t i = 0; i < labels.elements(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                          session->Run(batcher.Gather({i, i + 1}).value()));
    const std::span<const float> scores = outputs[0].data<float>();
    right += std::ranges::max_element(scores) - scores.begin() == labels.data<uint8_t>()[i] ? 1 : 0;
  }
  return right / static_cast<double>(labels.elements());
}

absl::Status TrainAndCompare(const std::filesystem::path& data) {
  ABSL_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  ABSL_RETURN_IF_ERROR(WriteFile(folder / "cnn.onnx", SerializeModel(SmallCnn()).value()));
  const absl::Time start = absl::Now();
  ABSL_ASSIGN_OR_RETURN(
      const ProcessResult result,
      RunProcess({{ProgramFolder() / "temper", "train", folder / "cnn.onnx", "--data", data,
                   "--epochs", "5", "--checkpoint", folder / "run.safetensors", "--export",
                   folder / "trained.onnx", "--json"}},
                 absl::Hours(1)));
  if (result.status != 0) return Invalid(result.errors);
  const double ours = nlohmann::json::parse(result.output)["test_accuracy"];
  std::cout << "Temper: " << ours << " after " << absl::Trunc(absl::Now() - start, absl::Seconds(1))
            << "\n";
  ABSL_ASSIGN_OR_RETURN(const double theirs, OnnxRuntimeAccuracy(folder / "trained.onnx", data));
  std::cout << "ONNX Runtime, on the exported model: " << theirs << "\n";
  // Rounding may decide a tie or two among the 10,000 images.
  return ours >= kWantedAccuracy && std::abs(ours - theirs) < 2.5e-4
             ? absl::OkStatus()
             : Invalid("expected the same accuracy from both, of at least ", kWantedAccuracy);
}

}  // namespace

}  // namespace temper

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? temper::TrainAndCompare(argv[1]) : temper::Invalid("usage: fashion_mnist FOLDER");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
