#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"

#include "runtime/op/op_def.h"

namespace temper {

// Decides which nodes a fuzzer sends to the evaluator, which has time for only a few of them.
//
// A node has traits: its operator's version, the kind of value of each attribute, and the element
// type, rank and kind of data of each operand. The selector counts, for each operator, how often
// each trait and each pair of traits was compared. A node's price is the count of its rarest trait,
// or a multiple of that of its rarest pair if that is less. Each comparison spends one credit, but
// is made only while the saved credits exceed its price. So new traits are compared at once, and
// common ones only with credits that nothing rarer has needed.
//
// No decision depends on time or on addresses, so a fuzzer's seed gives the same run again.
class NodeSelector {
 public:
  void Earn(double credits);
  // Returns whether to compare the node, and if so counts it. The context has the elements of every
  // operand. The same node with the same data is selected only once.
  bool Select(const NodeContext& context);

 private:
  uint16_t& CountOf(uint64_t key) { return counts_[key % counts_.size()]; }

  std::vector<uint16_t> counts_ = std::vector<uint16_t>(size_t{1} << 20);  // By hash.
  absl::flat_hash_set<uint64_t> selected_;
  double credits_ = 0;
};

}  // namespace temper
