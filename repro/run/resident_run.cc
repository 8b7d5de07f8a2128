#include "repro/run/resident_run.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

#include "repro/oracles/skips.h"
#include "repro/run/scenarios/gpu_places.h"
#include "repro/run/workload/serial_runner.h"

namespace temper {
namespace {

absl::StatusOr<std::vector<Tensor>> RunResident(Session& session, TensorMap inputs,
                                                const std::shared_ptr<Runtime>& runtime,
                                                Random& random) {
  for (auto& [name, tensor] : inputs) {
    if (!tensor.type().is_numeric()) continue;
    ABSL_ASSIGN_OR_RETURN(tensor, PlaceAnywhere(runtime, tensor, random));
  }
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                        session.Run(inputs, {.outputs_on_gpu = !random.OneIn(4)}));
  inputs.clear();
  for (Tensor& output : outputs) {
    ABSL_ASSIGN_OR_RETURN(output, ReadAnyhow(*runtime, output, random));
  }
  return outputs;
}

}  // namespace

std::optional<Finding> CheckResidentRun(Session& session, const PlainRun& plain, uint64_t seed,
                                        const GraphCaseEnvironment& environment) {
  environment.recorder.set_keeps_results(false);
  const absl::Cleanup resume = [&] { environment.recorder.set_keeps_results(true); };
  Random random(seed);
  const absl::StatusOr<std::vector<Tensor>> outputs =
      RunResident(session, plain.inputs, environment.runtime, random);
  if (std::optional<Finding> bad_plan = environment.recorder.Take().bad_plan) return bad_plan;
  if (absl::IsResourceExhausted(outputs.status())) {
    CountSkip("residence: the GPU has no room for the inputs and outputs");
    return std::nullopt;
  }
  if (!outputs.ok()) return Finding{"resident-run-fails", outputs.status().ToString()};
  for (size_t i = 0; i < outputs->size(); ++i) {
    if (std::optional<Finding> finding = CheckSameBits(
            "resident-run-differs", absl::StrCat("output ", i), plain.outputs[i], (*outputs)[i]))
      return finding;
  }
  return std::nullopt;
}

}  // namespace temper
