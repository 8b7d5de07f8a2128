#include "fuzz/targets/bindings/steps.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

#include "kernels/testing/random.h"

namespace temper {
namespace {

constexpr int kMaxSteps = 16;

absl::StatusOr<size_t> IndexIn(const std::vector<std::string>& known, std::string_view word) {
  const auto found = std::ranges::find(known, word);
  if (found == known.end()) return Invalid("'", word, "' is no place or action of this target");
  return found - known.begin();
}

absl::StatusOr<BindingStep> ParseStep(const std::vector<std::string_view>& line,
                                      const Vocabulary& words) {
  BindingStep step{};
  if (line.size() != 2 + step.numbers.size())
    return Invalid("expected a place, an action and three numbers");
  ABSL_ASSIGN_OR_RETURN(step.place, IndexIn(words.places, line[0]));
  ABSL_ASSIGN_OR_RETURN(step.action, IndexIn(words.actions, line[1]));
  for (size_t i = 0; i < step.numbers.size(); ++i) {
    uint32_t number = 0;
    if (!absl::SimpleAtoi(line[2 + i], &number) || number > UINT8_MAX)
      return Invalid("expected a number from 0 to 255, got '", line[2 + i], "'");
    step.numbers[i] = number;
  }
  return step;
}

BindingStep DrawStep(const Vocabulary& words, Random& random) {
  BindingStep step{.place = random.OneIn(2) ? 0 : random.Bits() % words.places.size(),
                   .action = random.Bits() % words.actions.size()};
  for (uint8_t& number : step.numbers) number = random.Bits();
  // The first number chooses the objects, and steps that share them are the interesting ones.
  if (!random.OneIn(4)) step.numbers[0] = 0;
  return step;
}

void Edit(std::vector<BindingStep>& steps, const Vocabulary& words, Random& random) {
  const BindingStep drawn = DrawStep(words, random);
  const auto chosen = steps.begin() + random.Index(steps.size());
  const int number = random.Index(drawn.numbers.size());
  switch (random.Index(6)) {
    case 0:
      chosen->place = drawn.place;
      break;
    case 1:
      chosen->numbers[number] = drawn.numbers[number];
      break;
    case 2:
      std::swap(*chosen, random.Pick(steps));
      break;
    case 3:
      *chosen = drawn;
      break;
    case 4:
      if (steps.size() > 1) steps.erase(chosen);
      break;
    default:
      if (steps.size() < kMaxSteps) steps.insert(chosen + random.Index(2), drawn);
  }
}

}  // namespace

absl::StatusOr<std::vector<BindingStep>> ParseBindingSteps(std::string_view text,
                                                           const Vocabulary& words) {
  std::vector<BindingStep> steps;
  for (int number = 0; const std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    const std::vector<std::string_view> parts =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (parts.empty() || parts[0].starts_with('#')) continue;
    ABSL_ASSIGN_OR_RETURN(steps.emplace_back(),
                          InContext(ParseStep(parts, words), absl::StrCat("line ", number)));
  }
  return steps;
}

std::string MutateBindingSteps(std::string_view text, const Vocabulary& words, uint64_t seed) {
  Random random(seed);
  std::vector<BindingStep> steps =
      ParseBindingSteps(text, words).value_or(std::vector<BindingStep>());
  // Much of what matters happens in the interpreter or between threads, and shows in no coverage.
  // So a third of the inputs are new.
  if (steps.empty() || random.OneIn(3)) {
    steps.resize(random.Between(2, kMaxSteps));
    for (BindingStep& step : steps) step = DrawStep(words, random);
  } else {
    for (int64_t edits = random.Between(1, 4); edits > 0; --edits) Edit(steps, words, random);
  }
  std::string written;
  for (const auto& [place, action, numbers] : steps) {
    absl::StrAppend(&written, words.places[place], " ", words.actions[action]);
    for (const int number : numbers) absl::StrAppend(&written, " ", number);
    written += "\n";
  }
  return written;
}

}  // namespace temper
