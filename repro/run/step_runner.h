#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/testing/generator.h"
#include "repro/launch/verdict.h"
#include "repro/run/case_data.h"
#include "repro/run/run_statistics.h"
#include "runtime/session/session.h"

namespace temper {

// Carries out the steps of a case that is no workload, and holds the sessions and results that they
// name.
class StepRunner {
 public:
  struct Bench {
    std::shared_ptr<Runtime> runtime;
    GuardedMemory* guarded;  // Null without guard pages.
    RunRecorder& recorder;
    const Generators& generators;
    Environment reference;
    RunStatistics& statistics;
    const RecordListener& on_record;
  };

  StepRunner(const Case& c, Bench bench) : case_(c), bench_(std::move(bench)) {}

  Verdict Run(const Step& step);

 private:
  struct Compiled {
    const CaseGraph* source = nullptr;
    Graph graph;  // The oracles' own copy, with its own weights.
    absl::StatusOr<std::shared_ptr<Session>> session;
    bool counted = false;
  };

  absl::StatusOr<Compiled> Compile(const CaseGraph& source) const;
  Verdict RunSession(const Step& step, Compiled& compiled);
  Verdict Judge(const Step& step, const absl::Status& status, Graph& graph,
                const TensorMap& inputs);
  Verdict Check(const Step& step, Compiled& compiled, const TensorMap& inputs,
                const std::vector<Tensor>& outputs);
  void Overwrite(TensorMap& result) const;

  const Case& case_;
  const Bench bench_;
  ByName<Compiled> sessions_;
  ByName<TensorMap> results_;
  const CaseData data_{case_, results_};
};

}  // namespace temper
