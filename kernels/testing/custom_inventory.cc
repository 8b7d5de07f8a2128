#include "kernels/testing/custom_inventory.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

#include "kernels/builtin.h"
#include "runtime/base/status.h"

namespace temper {
namespace {

std::vector<const KernelDef*> KernelsBeyond(const Registry& builtin, const Registry& registry) {
  std::vector<const KernelDef*> custom;
  for (const std::string_view op : registry.ImplementedNames()) {
    for (const KernelDef& kernel : registry.KernelsFor(op)) {
      const auto is_same = [&](const KernelDef& own) {
        return own.name == kernel.name && own.prepare == kernel.prepare;
      };
      if (std::ranges::none_of(builtin.KernelsFor(op), is_same)) custom.push_back(&kernel);
    }
  }
  return custom;
}

std::string NoSuchOp(const Registry& registry, std::string_view op) {
  std::string text = absl::StrCat("there is no operator '", op, "'");
  for (const std::string_view name : registry.OpNames()) {
    if (absl::EqualsIgnoreCase(name, op)) absl::StrAppend(&text, "; did you mean '", name, "'?");
  }
  return text;
}

// Returns why the harness cannot check `kernel`, or an empty string if it can.
std::string ObjectionTo(const KernelDef& kernel, const Registry& registry) {
  const OpDef* const def = registry.FindOp(kernel.op);
  if (def == nullptr) return NoSuchOp(registry, kernel.op);
  if (def->is_composite())
    return absl::StrCat(kernel.op, " runs as the operators in its body, and takes no kernel");
  if (registry.KernelsFor(kernel.op).back().tier != KernelTier::kReference)
    return absl::StrCat(kernel.op, " has no reference kernel to compare with; call AddReference");
  return "";
}

}  // namespace

std::string FullName(const KernelDef& kernel) { return absl::StrCat(kernel.op, "/", kernel.name); }

std::vector<const KernelDef*> CustomKernels(const Registry& registry) {
  return KernelsBeyond(*BuiltinRegistry(), registry);
}

std::vector<std::string> CustomNames(const Registry& registry) {
  const std::shared_ptr<const Registry> builtin = BuiltinRegistry();
  std::vector<std::string> names;
  for (const KernelDef* kernel : KernelsBeyond(*builtin, registry))
    names.push_back(FullName(*kernel));
  for (const std::string_view op : registry.ImplementedNames()) {
    const GradientRule* const rule = registry.FindGradient(op);
    const GradientRule* const own = builtin->FindGradient(op);
    if (rule != nullptr && (own == nullptr || own->build != rule->build))
      names.push_back(absl::StrCat(op, "/gradient"));
  }
  for (const Pass& fusion : registry.fusions()) {
    if (std::ranges::count(builtin->fusions(), fusion.run, &Pass::run) == 0)
      names.push_back(absl::StrCat("fusion/", fusion.name));
  }
  std::ranges::sort(names);
  return names;
}

absl::Status CheckCustomAdditions(const Registry& registry, const Generators& generators) {
  std::vector<std::string> faults;
  for (const KernelDef* kernel : CustomKernels(registry)) {
    if (const std::string objection = ObjectionTo(*kernel, registry); !objection.empty())
      faults.push_back(
          absl::StrCat("the kernel ", FullName(*kernel), " cannot be checked: ", objection));
  }
  for (const std::string_view op : registry.ImplementedNames()) {
    if (registry.FindOp(op) == nullptr && registry.FindGradient(op) != nullptr)
      faults.push_back("a gradient rule can never be used: " + NoSuchOp(registry, op));
  }
  for (const Generator& generator : generators) {
    if (registry.FindOp(generator.op) == nullptr)
      faults.push_back("a generator can never be used: " + NoSuchOp(registry, generator.op));
  }
  return faults.empty() ? absl::OkStatus() : absl::UnavailableError(absl::StrJoin(faults, "\n"));
}

}  // namespace temper
