#pragma once

#include "repro/case/anonymous_file.h"
#include "repro/launch/case_server.h"
#include "repro/triage/minimize/examiner.h"

namespace temper {

// Examines cases in one build. It writes them to anonymous files only, since they may hold weights.
class BuildExaminer final : public Examiner {
 public:
  // `evaluator` computes values, and is quickest if it is a release build. They are appended to
  // `tensors`, which must outlive the cases that hold them.
  BuildExaminer(CaseServer& server, CaseServer& evaluator,
                const absl::StatusOr<AnonymousFile>& tensors, CaseLimits limits)
      : server_(server), evaluator_(evaluator), tensors_(tensors), limits_(limits) {}

  // Only a fresh process finds heap leaks.
  void set_fresh(bool fresh) { fresh_ = fresh; }

  absl::StatusOr<std::optional<FailedCase>> FirstToFail(std::span<const Case> variants) override;
  absl::StatusOr<GraphValues> Evaluate(const Case& c, const std::string& graph,
                                       bool keep_values) override;

 private:
  absl::StatusOr<std::optional<FailedCase>> RunTogether(std::span<const Case> variants);

  CaseServer& server_;
  CaseServer& evaluator_;
  const absl::StatusOr<AnonymousFile>& tensors_;
  const CaseLimits limits_;
  bool fresh_ = false;
};

// Small tensors stand in a case's text, and others in a file.
inline constexpr int64_t kMaxLiteralElements = 1024;

}  // namespace temper
