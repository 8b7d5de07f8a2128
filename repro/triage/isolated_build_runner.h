#pragma once

#include "repro/case/anonymous_file.h"
#include "repro/launch/replay_client.h"
#include "repro/triage/minimize/isolated_runner.h"

namespace temper {

// The `IsolatedRunner` that runs cases in the temper_replay of one build. It writes them to
// anonymous files only, since they may hold a user's weights.
class IsolatedBuildRunner final : public IsolatedRunner {
 public:
  // `client` runs the cases, and `evaluator` computes the values of graphs. Those values are
  // appended to `tensors`, which must outlive the cases that hold them.
  IsolatedBuildRunner(ReplayClient& client, ReplayClient& evaluator,
                      const absl::StatusOr<AnonymousFile>& tensors, CaseLimits limits)
      : client_(client), evaluator_(evaluator), tensors_(tensors), limits_(limits) {}

  // Runs each case in a new process instead of a fork. Only that finds heap leaks.
  void set_fresh(bool fresh) { fresh_ = fresh; }

  absl::StatusOr<std::optional<FailedCase>> FirstToFail(std::span<const Case> variants) override;
  absl::StatusOr<GraphValues> Evaluate(const Case& c, const std::string& graph,
                                       bool keep_values) override;

 private:
  // Runs the variants one after another in one process.
  absl::StatusOr<std::optional<FailedCase>> RunTogether(std::span<const Case> variants);

  ReplayClient& client_;
  ReplayClient& evaluator_;
  const absl::StatusOr<AnonymousFile>& tensors_;
  const CaseLimits limits_;
  bool fresh_ = false;
};

// A tensor with more elements than this goes into a file, and not into a case's text.
inline constexpr int64_t kMaxLiteralElements = 1024;

}  // namespace temper
