#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kernels/testing/generator.h"
#include "repro/launch/verdict.h"
#include "repro/run/case_data.h"
#include "repro/run/run_statistics.h"
#include "runtime/op/dispatch.h"
#include "runtime/session/session.h"

namespace temper {

// What a graph case runs on, and what it is checked with.
struct GraphCaseEnvironment {
  std::shared_ptr<Runtime> runtime;  // The runtime under test.
  GuardedMemory* guarded;            // Its memory, or null without guard pages.
  RunRecorder& recorder;             // Its kernel observer.
  const Generators& generators;      // They state each operator's error bound.
  Environment reference;             // Where the reference kernels run.
  RunStatistics& statistics;
  const RecordListener& on_record;
};

// Takes the steps of a graph case, which is any case that is not a workload. It checks every run
// against the reference kernels and ONNX, and holds the sessions and results that the steps name.
class GraphCaseRunner {
 public:
  GraphCaseRunner(const Case& c, GraphCaseEnvironment environment)
      : case_(c), environment_(std::move(environment)) {}

  // The kind of `step` must not need a workload.
  Verdict Run(const Step& step);

 private:
  struct Compiled {
    const CaseGraph* source = nullptr;
    Graph graph;  // The oracles' own copy, with its own weights.
    absl::StatusOr<std::shared_ptr<Session>> session;
    bool counted = false;  // Whether the statistics include it.
  };

  absl::StatusOr<Compiled> Compile(const CaseGraph& source) const;
  Verdict RunSession(const Step& step, Compiled& compiled);
  // Judges a step that failed, or that states an error.
  Verdict JudgeError(const Step& step, const absl::Status& status, Graph& graph,
                     const TensorMap& inputs);
  Verdict CheckOutputs(const Step& step, Compiled& compiled, const TensorMap& inputs,
                       const std::vector<Tensor>& outputs);
  void Overwrite(TensorMap& result) const;

  const Case& case_;
  const GraphCaseEnvironment environment_;
  ByName<Compiled> sessions_;
  ByName<TensorMap> results_;
  const CaseData data_{case_, results_};
};

}  // namespace temper
