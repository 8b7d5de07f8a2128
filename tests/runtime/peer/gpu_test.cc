#include <algorithm>

#include "repro/oracles/test_data.h"
#include "runtime/plan/plan.h"
#include "tests/support/devices.h"
#include "tests/support/peer/cnns.h"
#include "tests/support/peer/onnx_runtime.h"

namespace temper {
namespace {

// Notes the steps of a run that are not GPU kernels, and lets none run.
struct PlacementLog final : KernelObserver {
  void BeforePlan(const Plan& plan) override {
    for (const Plan::PlannedNode& step : plan.planned_nodes) {
      if (step.prepared.def->route != Route::kGpu) others.emplace_back(step.prepared.def->op);
    }
  }
  absl::Status BeforeLaunch(const KernelCall& /*call*/) override {
    return others.empty() ? absl::OkStatus() : absl::CancelledError("placed");
  }

  std::vector<std::string> others;
};

class CnnsOnGpu : public WithGpuLibraries {};
TEMPER_TEST_ON_EACH_GPU(CnnsOnGpu);

TEST_P(CnnsOnGpu, HaveEveryNodeThere) {
  for (const std::string_view name : kLightCnns) {
    const Graph graph = LoadLightCnn(name);
    const auto log = std::make_shared<PlacementLog>();
    const auto session =
        Session::Compile(MakeGpuRuntime({.threads = 1, .observer = log}), graph).value();
    EXPECT_THAT(session->Run(RandomInputs(graph)),
                StatusIs(absl::StatusCode::kCancelled, "placed"));
    EXPECT_THAT(log->others, ElementsAre(kUploadOp)) << name;
  }
}

TEST_P(CnnsOnGpu, MatchOnnxRuntime) {
  for (const std::string_view name : kLightCnns) {
    if (GetParam() == Device::kSimGpu && name != "squeezenet" && name != "shufflenet") continue;
    const Graph graph = WithoutFinalSoftmax(LoadLightCnn(name));
    const TensorMap inputs = RandomInputs(graph);
    const Tensor expected = OnnxRuntimeSession::Compile(graph, 2).value()->Run(inputs).value()[0];
    const auto session =
        Session::Compile(MakeGpuRuntime({.threads = 2, .streams = 2}), graph).value();
    EXPECT_EQ(FindDifference(
                  expected, session->Run(inputs).value()[0],
                  {.relative = 0, .absolute = 2e-5 * std::ranges::max(FiniteMagnitudes(expected))}),
              std::nullopt)
        << name;
  }
}

}  // namespace
}  // namespace temper
