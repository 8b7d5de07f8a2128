#include "runtime/plan/strands.h"

#include <algorithm>
#include <functional>

namespace temper {

std::vector<Strand> FindStrands(const std::vector<std::vector<int>>& predecessors) {
  const int count = static_cast<int>(predecessors.size());
  // A branch is a path through the steps. Of several predecessors on one branch only the last
  // matters, which is why a skip connection splits nothing.
  std::vector<int> branch_of(count);
  std::vector<int> branch_ends;
  std::vector<int> last_user_of_branch;
  std::vector<std::vector<int>> essential(count);
  std::vector<int> followers(count);
  for (int step = 0; step < count; ++step) {
    std::vector<int> latest_first = predecessors[step];
    std::ranges::sort(latest_first, std::greater());
    branch_of[step] = static_cast<int>(branch_ends.size());
    for (const int before : latest_first) {
      const int branch = branch_of[before];
      if (std::exchange(last_user_of_branch[branch], step) == step) continue;
      essential[step].push_back(before);
      ++followers[before];
      if (branch_ends[branch] == before) branch_of[step] = std::min(branch_of[step], branch);
    }
    if (branch_of[step] == std::ssize(branch_ends)) {
      branch_ends.emplace_back();
      last_user_of_branch.push_back(-1);
    }
    branch_ends[branch_of[step]] = step;
  }

  std::vector<Strand> strands;
  std::vector<int> strand_of(count);
  for (int step = 0; step < count; ++step) {
    if (essential[step].size() == 1 && followers[essential[step][0]] == 1) {
      strand_of[step] = strand_of[essential[step][0]];
    } else {
      strand_of[step] = static_cast<int>(strands.size());
      strands.push_back({.branch = branch_of[step]});
      for (const int before : essential[step]) strands.back().after.push_back(strand_of[before]);
    }
    strands[strand_of[step]].steps.push_back(step);
  }
  return strands;
}

}  // namespace temper
