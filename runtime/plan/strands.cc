#include "runtime/plan/strands.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace temper {

// The first loop covers the nodes with paths, called branches, and drops the edges that a branch
// already implies. The second cuts the branches into strands wherever an edge enters or leaves.
//
//     0 --> 1 --> 3 --> 4 --> 5     with a skip connection 0 --> 5
//      \               /
//       +----> 2 -----+
//
// A node continues the lowest-numbered branch that ends at one of its predecessors, or else starts
// a new one. So 1 continues branch 0. Branch 0 then no longer ends at 0, and 2 starts branch 1.
// Nodes 3, 4 and 5 continue branch 0.
//
// Of several predecessors on one branch only the last is essential, since it follows the others.
// So 5 keeps only its edge from 4, and the skip connection splits nothing.
//
// A node joins its predecessor's strand if that is its only essential predecessor, and it is that
// node's only follower. Node 0 has two followers, and 4 has two predecessors, so the strands are
// {0}, {1, 3}, {2} and {4, 5}. The middle two can run at once.
std::vector<Strand> FindStrands(const std::vector<std::vector<int>>& predecessors) {
  const int count = static_cast<int>(predecessors.size());
  std::vector<int> branch_of(count);
  std::vector<int> branch_ends;          // By branch: its last node so far.
  std::vector<int> last_user_of_branch;  // By branch: the last node with a predecessor on it.
  std::vector<std::vector<int>> essential(count);  // By node: its essential predecessors.
  std::vector<int> followers(count);  // By node: for how many it is an essential predecessor.
  for (int node = 0; node < count; ++node) {
    std::vector<int> latest_first = predecessors[node];
    std::ranges::sort(latest_first, std::greater());
    branch_of[node] = static_cast<int>(branch_ends.size());
    for (const int before : latest_first) {
      const int branch = branch_of[before];
      if (std::exchange(last_user_of_branch[branch], node) == node) continue;
      essential[node].push_back(before);
      ++followers[before];
      if (branch_ends[branch] == before) branch_of[node] = std::min(branch_of[node], branch);
    }
    if (branch_of[node] == std::ssize(branch_ends)) {
      branch_ends.emplace_back();
      last_user_of_branch.push_back(-1);
    }
    branch_ends[branch_of[node]] = node;
  }

  std::vector<Strand> strands;
  std::vector<int> strand_of(count);
  for (int node = 0; node < count; ++node) {
    if (essential[node].size() == 1 && followers[essential[node][0]] == 1) {
      strand_of[node] = strand_of[essential[node][0]];
    } else {
      strand_of[node] = static_cast<int>(strands.size());
      strands.push_back({.branch = branch_of[node]});
      for (const int before : essential[node]) strands.back().after.push_back(strand_of[before]);
    }
    strands[strand_of[node]].nodes.push_back(node);
  }
  return strands;
}

}  // namespace temper
