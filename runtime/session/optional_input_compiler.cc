#include "runtime/session/optional_input_compiler.h"

#include <set>
#include <utility>

#include "runtime/graph/optional_inputs.h"

namespace temper {

OptionalInputCompiler::OptionalInputCompiler(
    std::shared_ptr<const SharedEnvironment> shared_environment, Graph graph, KernelTier kernels,
    size_t max_plans)
    : shared_environment_(std::move(shared_environment)),
      graph_(std::move(graph)),
      kernels_(kernels),
      max_plans_(max_plans),
      executables_(*shared_environment_->threading, max_plans) {}

absl::StatusOr<std::shared_ptr<const Executable>> OptionalInputCompiler::CompileFor(
    std::span<const std::string> given) const {
  PlanKey key;
  for (const std::string& name : given) absl::StrAppend(&key.inputs, name.size(), ":", name);
  if (std::shared_ptr<const Executable> cached = executables_.Find(key)) return cached;

  const std::set<std::string_view> names(given.begin(), given.end());
  Graph graph = graph_;
  SettleOptionalInputs(graph, [&](std::string_view name) { return names.contains(name); });
  ABSL_ASSIGN_OR_RETURN(
      std::shared_ptr<const Executable> executable,
      Executable::Compile(shared_environment_, std::move(graph), kernels_, max_plans_));
  executables_.Insert(key, executable);
  return executable;
}

}  // namespace temper
