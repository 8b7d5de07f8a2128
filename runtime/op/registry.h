#pragma once

#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/op/kernel.h"
#include "runtime/op/op_def.h"

namespace temper {

class Backward;
struct Environment;

// A rewrite of a sorted graph.
struct Pass {
  std::string_view name;
  absl::Status (*run)(Graph&, const Environment&);
};

// Operators that are looked up on demand, and share one definition.
struct FunctionLibrary {
  bool (*defines)(std::string_view op) = nullptr;
  OpDef def;
};

// How to differentiate one operator. See Backward.
struct GradientRule {
  void (*build)(Backward&) = nullptr;
  bool all_outputs = false;  // Otherwise only the first has a gradient.
};

// The operators, kernels and fusions of a runtime. Names must outlive it. Fill it, then share it
// as const.
class Registry {
 public:
  void AddOp(OpDef def);
  // Consulted for a name that no operator has.
  void SetFunctions(FunctionLibrary functions) { functions_ = std::move(functions); }
  // Tuned kernels are tried before reference ones, a GPU's before the host's, and otherwise a later
  // one before an earlier one.
  void AddKernel(KernelDef def);
  void AddReference(std::string_view op, KernelOr (*prepare)(const KernelRequest&)) {
    AddKernel({op, "reference", KernelTier::kReference, prepare});
  }
  // A function needs none, since its body is differentiated.
  void AddGradient(std::string_view op, GradientRule rule) { gradients_[op] = rule; }

  // Fusions run in this order, with all types inferred.
  void AddFusion(Pass pass) { fusions_.push_back(pass); }

  const OpDef* FindOp(std::string_view name) const;
  const GradientRule* FindGradient(std::string_view op) const;
  // In the order in which to try them.
  std::span<const KernelDef> KernelsFor(std::string_view op) const;
  std::span<const Pass> fusions() const { return fusions_; }
  std::vector<std::string_view> OpNames() const;
  // Every name for which a kernel or a gradient was added, even one that no operator has. Sorted.
  std::vector<std::string_view> ImplementedNames() const;

 private:
  std::map<std::string_view, OpDef> ops_;
  std::map<std::string_view, std::vector<KernelDef>> kernels_;
  std::vector<Pass> fusions_;
  std::map<std::string_view, GradientRule> gradients_;
  FunctionLibrary functions_;
};

}  // namespace temper
