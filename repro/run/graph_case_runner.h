#pragma once

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "kernels/testing/generator.h"
#include "repro/launch/verdict.h"
#include "repro/oracles/evaluator/evaluator_check.h"
#include "repro/run/case_data.h"
#include "repro/run/run_statistics.h"
#include "runtime/op/dispatch.h"
#include "runtime/session/session.h"

namespace temper {

class EagerCheck;

// What a graph case runs on, and what it is checked with.
struct GraphCaseEnvironment {
  std::shared_ptr<Runtime> runtime;  // The runtime under test.
  GuardedMemory* guarded;            // Its memory, or null without guard pages.
  RunRecorder& recorder;             // Its kernel observer.
  const Generators& generators;      // They state each operator's error bound.
  Environment reference;             // Where the reference kernels run.
  RunStatistics& statistics;
  const RecordListener& on_record;
  EvaluatorCheck* evaluator = nullptr;  // May be null.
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
  // Adds the graph to the statistics, once for each session.
  void Count(Compiled& compiled, const Graph& graph, std::span<const Tensor> values) const;

  // These are defined in graph_case_history.cc.
  using Outputs = absl::StatusOr<std::vector<Tensor>>;
  // A program may write over its inputs after a run, and use their memory for the next. So Lend
  // copies an input into the tensor of the last run if it can, and TakeBack spoils those tensors.
  absl::StatusOr<Tensor> Lend(const std::string& name, const Tensor& input);
  void TakeBack(const Step& step, TensorMap given);
  std::optional<Finding> CheckEarlierResults() const;
  Verdict JudgeDoubtfulRun(const Step& step, Compiled& compiled, const TensorMap& inputs,
                           const Outputs& outputs);
  // Makes the checks that the step's `fresh` and `eager` ask for, after a run that was right.
  Verdict CheckHistory(const RunStep& step, const Compiled& compiled, const TensorMap& inputs,
                       const Outputs& outputs);
  Verdict CompareWithNewSession(const Compiled& compiled, const TensorMap& inputs,
                                const Outputs& outputs) const;

  const Case& case_;
  const GraphCaseEnvironment environment_;
  ByName<Compiled> sessions_;
  ByName<TensorMap> results_;
  std::set<const CaseGraph*> encoded_;  // The graphs that have run through the case's encoding.
  const CaseData data_{case_, results_};
  ByName<TensorMap> snapshots_;  // Copies of `results_`, which no later run may change.
  TensorMap spare_inputs_;
  int runs_ = 0;
  std::shared_ptr<EagerCheck> eager_;  // Made on first use.
};

}  // namespace temper
