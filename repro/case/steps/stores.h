#pragma once

#include "repro/case/step_fields.h"
#include "runtime/base/limits.h"

// The steps that make and use parameter stores.
namespace temper {

// Makes a store whose parameters are a graph's weights.
struct StoreStep {
  static constexpr StepKind kKind = {.name = "store", .work = "store", .affects_outcomes = true};
  StepFields fields() {
    return {field::GraphName(graph),
            field::OnRuntime(runtime),
            field::OptimizerSettings(optimizer),
            field::Integer("workers", workers, 0, kMaxCaseThreads),
            field::Defines(HandleKind::kStore, as),
            field::Error(error)};
  }

  std::string graph;
  std::string runtime = std::string(kMainRuntime);
  OptimizerOptions optimizer;
  int64_t workers = 1;  // A round ends when each of them has pushed.
  std::string as;
  std::optional<std::string> error;
};

// Pushes one worker's gradients: those in `inputs`, or else generated ones.
struct PushStep {
  static constexpr StepKind kKind = {.name = "push", .work = "push", .affects_outcomes = true};
  StepFields fields() {
    return {field::Subject(HandleKind::kStore, store),
            field::Integer("worker", worker, 0, kMaxCaseThreads),
            field::Seed(seed),
            field::Integers("rows", rows),
            field::Inputs(inputs),
            field::Error(error)};
  }

  std::string store;
  int64_t worker = 0;
  int64_t seed = 0;
  std::optional<Dims> rows;  // Makes the gradients sparse: they cover only these rows.
  ByName<CaseTensor> inputs;
  std::optional<std::string> error;
};

// Waits until `round` has ended, then takes the parameters and checks them.
struct PullParametersStep {
  static constexpr StepKind kKind = {.name = "pull", .work = "pull", .affects_outcomes = true};
  StepFields fields() {
    return {field::Subject(HandleKind::kStore, store),
            field::Integer("round", round, 0, kMaxTrainingCount),
            field::Integers("rows", rows),
            field::Timeout(timeout_us),
            field::Expect(expect).OfGraphInputs(),
            field::Error(error)};
  }

  std::string store;
  int64_t round = 0;
  std::optional<Dims> rows;  // Takes only these rows of each parameter.
  std::optional<int64_t> timeout_us;
  ByName<CaseTensor> expect;
  std::optional<std::string> error;
};

using StoreSteps = StepList<StoreStep, PushStep, PullParametersStep>;

}  // namespace temper
