#pragma once

#include <memory>
#include <optional>

#include "fuzz/generator/graph/graph_editor.h"
#include "runtime/session/runtime.h"

namespace temper {

// One in this many of a fuzzer's inputs is an extreme case.
inline constexpr unsigned kExtremeOneIn = 71;

// Makes cases that are extreme in one respect, and cheap in all others. They cross the default
// tuning's thresholds, go up to the limits on input, and outgrow narrow integer types. All are
// marked as large, and so stay out of the corpus. The same arguments give the same case.
class ExtremeCases {
 public:
  // What a case does with its graph: it runs it against the reference kernels, differentiates it,
  // or runs it on two threads as a workload.
  enum class Use : uint8_t { kRun, kGradient, kWorkload };
  // In what respect the graph is extreme.
  enum class Kind : uint8_t {
    kLongChain,
    kWideFan,
    kDeepNest,
    kManyPlans,
    kHighestRank,      // Up to kMaxRank axes, under a few common operators.
    kHighRankNode,     // More axes than usual, under any operator that accepts them.
    kVastAxisNode,     // 2^16 elements along one axis, under any operator.
    kVastAxis,         // The same, under the common operators.
    kMillionElements,  // 2^20 elements along one axis.
    kVastAndEmpty,     // 2^31 or 2^32 along one axis, and 0 along another.
  };

  ExtremeCases(std::shared_ptr<const Registry> registry, Use use);

  // Draws the kind too, and the costly kinds seldom.
  Case Generate(uint64_t seed) const;
  Case Generate(Kind kind, Random& random) const;

 private:
  CaseGraph DrawGraph(Kind kind, Random& random) const;
  // Returns nothing if the drawn operator has no node for such a subject.
  std::optional<CaseGraph> DrawAnyNode(Kind kind, Random& random) const;

  const Use use_;
  const std::shared_ptr<Runtime> runtime_;
  const OperatorCatalog catalog_;
  const Generators builtin_ = BuiltinGenerators();
};

}  // namespace temper
