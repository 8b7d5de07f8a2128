#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "repro/case/case.h"

// What a case combines, as feedback for the fuzzers. Coverage shows that some code ran, but not
// which settings and steps it ran beside.
namespace temper {

// Returns the distinct hashes of these features of `c`, whose text is `text`:
//
// - each key of the text, with its table or kind of step and its value, if that is a word, a
//   boolean or one of 0, 1, 2 and "more";
// - each kind of step with the kind that it is nested in;
// - each of `situations`;
// - every pair of the above;
// - each operator with each one that reads its output, or that is in its subgraph.
//
// So a new key or kind of step counts without an edit here. Seeds, titles and the numbers in names
// are no features. The hashes are the same in every process of a program.
std::vector<uint32_t> FeaturesOf(const Case& c, std::string_view text,
                                 std::span<const uint32_t> situations = {});

// Remembers which features have occurred. Distinct features may rarely be taken for one.
class SeenFeatures {
 public:
  void Add(std::span<const uint32_t> features);
  // Returns the share of `features` that have not been added, from 0 to 1. Being a share, it does
  // not favor large cases.
  double Novelty(std::span<const uint32_t> features) const;

 private:
  std::vector<uint8_t> seen_ = std::vector<uint8_t>(size_t{1} << 18);
};

}  // namespace temper
