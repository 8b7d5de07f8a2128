#pragma once

#include "repro/case/step_fields.h"

// The step of eager mode.
namespace temper {

// Issues each node of a graph as an eager operator. The graph's first output becomes the new tensor
// `as`, or updates the tensor `into` in place.
struct EagerStep {
  static constexpr StepKind kKind = {.name = "eager", .work = "eager"};
  StepFields fields() {
    return {field::GraphName(graph),
            field::OnRuntime(runtime),
            field::Arguments(args),
            field::Seed(seed),
            field::Inputs(inputs),
            field::OtherHandle("into", HandleKind::kTensor, into).Excluding("as"),
            field::Defines(HandleKind::kTensor, as),
            field::Error(error)};
  }

  std::string graph;
  std::string runtime = std::string(kMainRuntime);
  ByName<std::string> args;
  int64_t seed = 0;
  ByName<CaseTensor> inputs;
  std::string into;
  std::string as;
  std::optional<std::string> error;
};

using EagerSteps = StepList<EagerStep>;

}  // namespace temper
