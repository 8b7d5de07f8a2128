#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

#include "repro/case/case.h"
#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/scheduler/trace.h"

namespace temper {

// A case, with the exact schedule and faults under which it failed.
struct FailedCase {
  Case c;
  Finding finding;
  std::vector<Handover> handovers;
  size_t variant = 0;  // Its index among the variants that were tried together.
};

// What ONNX's checker and the reference kernels make of one graph.
struct GraphValues {
  enum class Outcome : uint8_t { kComputed, kRefused, kCrashed };

  Outcome outcome = Outcome::kCrashed;
  bool onnx_accepts = false;
  ByName<CaseTensor> values;  // The node outputs that were computed before any failure.
};

// Runs cases for the minimizer where a crash does no harm, such as in a child process. An
// Unavailable error means that no case can be run. Any other error means that the case is invalid.
class IsolatedRunner {
 public:
  virtual ~IsolatedRunner() = default;

  // Runs each variant once, in order, and returns the first that has a finding.
  virtual absl::StatusOr<std::optional<FailedCase>> FirstToFail(std::span<const Case> variants) = 0;
  // Evaluates one graph on the data that the case lists for it. Values may refer to files, which
  // last as long as this object.
  virtual absl::StatusOr<GraphValues> Evaluate(const Case& c, const std::string& graph,
                                               bool keep_values) = 0;
};

// Returns the case itself and, for a workload, variants that may fail where it does not: the case
// under `effort` other schedules, and with each fault moved to other calls. A larger `effort` moves
// a fault to more calls.
std::vector<Case> VariantsOf(const Case& c, int effort);

// Whether a step states an error, an output or a memory bound. Such a statement holds only for the
// case as its author wrote it, so an edited case could fail on correct code too.
bool StatesAnOutcome(const Case& c);

}  // namespace temper
