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

// A case, with the very schedule and faults under which it failed.
struct FailedCase {
  Case c;
  Finding finding;
  std::vector<Handover> handovers;
  size_t variant = 0;  // Its place among those that were tried together.
};

struct GraphValues {
  enum class Outcome : uint8_t { kComputed, kRefused, kCrashed };

  Outcome outcome = Outcome::kCrashed;
  bool onnx_accepts = false;
  ByName<CaseTensor> values;  // The node outputs, as far as the reference kernels came.
};

// Runs cases where their crashes do no harm. An Unavailable error means that it cannot, and any
// other that the case is at fault.
class Examiner {
 public:
  virtual ~Examiner() = default;

  // Runs each once, in turn.
  virtual absl::StatusOr<std::optional<FailedCase>> FirstToFail(std::span<const Case> variants) = 0;
  // On the data that the case lists for the graph. Files among the values last as long as this.
  virtual absl::StatusOr<GraphValues> Evaluate(const Case& c, const std::string& graph,
                                               bool keep_values) = 0;
};

// The case itself and, for a workload, the same under `effort` other schedules and with each fault
// at up to so many other positions.
std::vector<Case> VariantsOf(const Case& c, int effort);

// Whether a step states an error, an output or a bound. That holds only for the case as its author
// wrote it, so an edit could make it fail on correct code too.
bool StatesAnOutcome(const Case& c);

}  // namespace temper
