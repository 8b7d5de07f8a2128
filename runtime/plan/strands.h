#pragma once

#include <vector>

namespace temper {

// Steps that run one after another, as one task.
struct Strand {
  std::vector<int> steps;
  std::vector<int> after;  // The strands, all earlier ones, that must finish first.
  int branch = 0;          // Strands that continue one another have the same number.
};

// Groups steps into strands that lose no parallelism worth having. `predecessors` lists, for each
// step, earlier steps that must finish before it.
std::vector<Strand> FindStrands(const std::vector<std::vector<int>>& predecessors);

}  // namespace temper
