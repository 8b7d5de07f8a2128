#include "runtime/plan/node_order.h"

#include <algorithm>

namespace temper {

NodeOrder::NodeOrder(int nodes) {
  spans_.reserve(nodes);
  for (int node = 0; node < nodes; ++node) spans_.push_back({node, node});
}

// A barrier is a node that follows all earlier nodes and precedes all later ones, so it always runs
// alone. The nodes between two barriers may all overlap, unless they are in one strand. This is
// coarser than full reachability, but takes linear time.
//
//     0 --> 1 --> 3 --> 4 --> 5
//      \               /
//       +----> 2 -----+
//
// Node n precedes all later nodes if each of them has a predecessor of at least n. That holds for
// 0, 4 and 5, but not for 1, because the only predecessor of 2 is 0. Node n follows all earlier
// nodes if each of them has a follower of at most n. That holds for 0, 1, 4 and 5. So 0, 4 and 5
// are barriers, and 1, 2 and 3 each have earliest = 1 and latest = 3.
//
// Then EndsBefore(1, 3) holds since the two share a strand, and EndsBefore(2, 4) since 4 is beyond
// latest(2). But EndsBefore(1, 2) and EndsBefore(2, 3) do not.
NodeOrder::NodeOrder(const std::vector<std::vector<int>>& predecessors,
                     const std::vector<Strand>& strands)
    : NodeOrder(static_cast<int>(predecessors.size())) {
  const int count = static_cast<int>(predecessors.size());
  std::vector<int> first_follower(count, count);
  std::vector<bool> is_barrier(count);
  for (int node = count - 1, lowest = count; node >= 0; --node) {
    is_barrier[node] = lowest >= node;  // It precedes all later nodes.
    int last_predecessor = -1;
    for (const int before : predecessors[node]) {
      first_follower[before] = node;
      last_predecessor = std::max(last_predecessor, before);
    }
    lowest = std::min(lowest, last_predecessor);
  }
  for (int node = 0, highest = 0; node < count; ++node) {
    is_barrier[node] = is_barrier[node] && highest <= node;  // It follows all earlier nodes.
    highest = std::max(highest, first_follower[node]);
  }
  for (int node = 1; node < count; ++node) {
    if (!is_barrier[node] && !is_barrier[node - 1])
      spans_[node].earliest = spans_[node - 1].earliest;
  }
  for (int node = count - 2; node >= 0; --node) {
    if (!is_barrier[node] && !is_barrier[node + 1]) spans_[node].latest = spans_[node + 1].latest;
  }
  for (size_t strand = 0; strand < strands.size(); ++strand) {
    for (const int node : strands[strand].nodes) spans_[node].strand = static_cast<int>(strand);
  }
}

}  // namespace temper
