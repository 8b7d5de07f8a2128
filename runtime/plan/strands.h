#pragma once

#include <vector>

namespace temper {

// A chain of planned nodes that run one after another, as one task.
struct Strand {
  std::vector<int> nodes;
  std::vector<int> after;  // The strands that must finish first. All have lower indices.
  int branch = 0;          // Strands that continue one another have the same number.
};

// Groups nodes into strands, so that independent branches can run at once with few tasks.
// `predecessors` lists, for each node, the earlier nodes that must finish before it.
std::vector<Strand> FindStrands(const std::vector<std::vector<int>>& predecessors);

}  // namespace temper
