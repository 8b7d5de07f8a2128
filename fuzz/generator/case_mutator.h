#pragma once

#include <cstdint>
#include <memory>

#include "fuzz/generator/graph_editor.h"
#include "runtime/session/runtime.h"

namespace temper {

// Makes cases with one graph of 1 to 32 nodes. They are valid, but for a minority that carry one
// mistake and expect an error. Results depend on the arguments alone.
class CaseMutator {
 public:
  explicit CaseMutator(std::shared_ptr<const Registry> registry);

  Case Generate(uint64_t seed) const;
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
