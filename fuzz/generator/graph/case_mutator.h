#pragma once

#include <cstdint>
#include <memory>

#include "fuzz/generator/graph/graph_editor.h"
#include "runtime/session/runtime.h"

namespace temper {

// Whether the case states an error, or expects "either". The mutator does not edit such a case.
bool HasMistake(const Case& c);

// Makes graph cases with one graph of 1 to 32 nodes. Most are valid, and the others hold one
// certain or possible mistake. The same arguments give the same case.
class CaseMutator {
 public:
  explicit CaseMutator(std::shared_ptr<const Registry> registry);

  Case Generate(uint64_t seed) const;
  // Returns the case of one large node; see large_node.h.
  Case GenerateLarge(uint64_t seed) const;
  // A parent that cannot be edited, such as one with a mistake, gives a new case.
  Case Mutate(const Case& parent, uint64_t seed) const;
  // Copies some nodes of `donor` into `parent`, or else does what Mutate does.
  Case Cross(const Case& parent, const Case& donor, uint64_t seed) const;

  const OperatorCatalog& catalog() const { return catalog_; }

 private:
  // Returns nothing if the case's graph cannot be edited.
  std::optional<GraphEditor> Open(const Case& c, Random& random) const;

  const std::shared_ptr<Runtime> runtime_;
  const OperatorCatalog catalog_;
};

}  // namespace temper
