#pragma once

#include <memory>
#include <optional>

#include "kernels/testing/generator.h"
#include "repro/case/case.h"
#include "repro/run_statistics.h"
#include "runtime/session/runtime.h"
#include "sanitizers/finding.h"

namespace temper {

// Nothing, if the oracles stayed silent. An error means that the case itself is at fault: it holds
// a graph that ONNX rejects, say, without expecting an error.
using Verdict = absl::StatusOr<std::optional<Finding>>;

// Runs cases in this process, each on a runtime of its own, with every oracle on. A finding of a
// sanitizer or a guard page ends the process instead of returning.
class CaseRunner {
 public:
  explicit CaseRunner(std::shared_ptr<const Registry> registry);

  Verdict Run(const Case& c);
  const RunStatistics& statistics() const { return statistics_; }

 private:
  const std::shared_ptr<const Registry> registry_;
  const Generators generators_;
  const std::shared_ptr<Runtime> reference_;  // For the oracles, apart from the runtime under test.
  const std::shared_ptr<GuardedMemory> guarded_at_end_ =
      std::make_shared<GuardedMemory>(GuardSide::kEnd);
  const std::shared_ptr<GuardedMemory> guarded_at_start_ =
      std::make_shared<GuardedMemory>(GuardSide::kStart);
  RunStatistics statistics_;
};

}  // namespace temper
