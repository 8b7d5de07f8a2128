#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/status.h"

// The inputs of the targets that fuzz the bindings. Each line is one step:
//
//   daemon submit 3 17 200
//
// The first word is the step's place, which says on which thread and in what circumstances it is
// taken. The second is its action. The action chooses its objects and its variant by the first two
// numbers, and the place by the third. An action makes the objects that it lacks, so any line can
// be left out. Empty lines, and those that begin with '#', mean nothing.
namespace temper {

// The words of one target. The first place is the plain one.
struct Vocabulary {
  std::vector<std::string> places;
  std::vector<std::string> actions;
};

struct BindingStep {
  size_t place;  // These two are indices into the vocabulary.
  size_t action;
  std::array<uint8_t, 3> numbers;
};

// An error gives the line.
absl::StatusOr<std::vector<BindingStep>> ParseBindingSteps(std::string_view text,
                                                           const Vocabulary& words);

// Returns an edit of `text`, or new steps if that holds none.
std::string MutateBindingSteps(std::string_view text, const Vocabulary& words, uint64_t seed);

}  // namespace temper
