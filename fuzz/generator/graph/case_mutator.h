#pragma once

#include <cstdint>
#include <memory>

#include "fuzz/generator/graph/graph_editor.h"
#include "runtime/session/runtime.h"

namespace temper {

// A generated case that may be valid or not, so that an error in it is no finding.
bool IsDoubtful(const Case& c);
// Whether it is doubtful, or expects an error.
bool HasMistake(const Case& c);

// Makes cases with one graph of 1 to 32 nodes. They are valid, but for a minority that carry one
// mistake. Results depend on the arguments alone.
class CaseMutator {
 public:
  explicit CaseMutator(std::shared_ptr<const Registry> registry);

  Case Generate(uint64_t seed) const;
  Case GenerateLarge(uint64_t seed) const;
  // A case that cannot be edited, such as one with a mistake, gives a new one.
  Case Mutate(const Case& parent, uint64_t seed) const;
  Case Cross(const Case& parent, const Case& donor, uint64_t seed) const;

  const Grammar& grammar() const { return grammar_; }

 private:
  std::optional<GraphEditor> Open(const Case& c, Random& random) const;

  const std::shared_ptr<Runtime> runtime_;
  const Grammar grammar_;
};

}  // namespace temper
