#include "fuzz/targets/support/case_traits.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace temper {
namespace {

void AddTraits(const CaseRuntime& runtime, Traits& traits) {
  if (runtime.engine != Placement::kInline) traits.emplace("engine");
  if (runtime.device != Device::kCpu) traits.emplace("gpu");
  if (runtime.threads > 1) traits.emplace("threads");
  if (runtime.kernels == KernelTier::kReference) traits.emplace("reference");
  if (runtime.tuning != Tuning()) traits.emplace("tuning");
  if (runtime.is_tight()) traits.emplace("tight");
  if (runtime.guard != CaseRuntime::Guard::kEnd)
    traits.insert(
        absl::StrCat("guard:", CaseRuntime::kGuardNames[static_cast<size_t>(runtime.guard)]));
}

void AddTraits(const CaseGraph& source, Traits& traits) {
  if (source.differentiated) traits.emplace("gradient");
  for (const Node& node : source.graph.nodes) {
    traits.insert(node.op);
    if (node.outputs.size() > 1) traits.insert(node.op + ":outputs");
    for (const auto& [name, attribute] : node.attributes)
      traits.insert(absl::StrCat(node.op, ".", name));
  }
  for (const Port& input : source.graph.inputs) {
    if (!input.declared->FixedDims()) traits.emplace("open-shape");
  }
  for (const auto& [name, data] : source.data) {
    if (data.type.empty()) traits.emplace("empty");
  }
}

}  // namespace

Traits TraitsOf(const Case& c) {
  Traits traits;
  AddTraits(c.runtime, traits);
  for (const auto& [name, source] : c.graphs) AddTraits(source, traits);
  for (const Fault& fault : c.faults)
    traits.insert(absl::StrCat("fault:", Fault::kNames[static_cast<size_t>(fault.at)]));
  if (c.process) traits.emplace("process");
  c.ForEachStep([&](const Step& step) {
    if (const auto* const create = step.If<CreateStep>()) AddTraits(create->with, traits);
    if (step.error() || !step.omit().empty()) traits.emplace("mistake");
    if (step.kind().name != "compile" && step.kind().name != "run")
      traits.insert(absl::StrCat(step.kind().name, ":",
                                 HandleKindName(step.subject().value_or(HandleRef()).kind)));
  });
  return traits;
}

bool HasTrigger(const Traits& traits, const std::vector<Traits>& triggers) {
  return std::ranges::any_of(
      triggers, [&](const Traits& trigger) { return std::ranges::includes(traits, trigger); });
}

}  // namespace temper
