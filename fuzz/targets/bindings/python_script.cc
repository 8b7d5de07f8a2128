#include "fuzz/targets/bindings/python_script.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace temper {

const Vocabulary& PythonVocabulary() {
  static const Vocabulary words = [] {
    Vocabulary found;
    std::string_view previous;
    for (std::string_view line : absl::StrSplit(PythonStepDefinitions(), '\n')) {
      if (absl::ConsumePrefix(&line, "def ") && (previous == "@place" || previous == "@action"))
        (previous == "@place" ? found.places : found.actions)
            .emplace_back(line.substr(0, line.find('(')));
      previous = line;
    }
    return found;
  }();
  return words;
}

std::string PythonCalls(std::span<const BindingStep> steps) {
  const Vocabulary& words = PythonVocabulary();
  std::string calls;
  for (const auto& [place, action, numbers] : steps) {
    absl::StrAppendFormat(&calls, "%s(Step(%s, %d, %d), %d)\n", words.places[place],
                          words.actions[action], numbers[0], numbers[1], numbers[2]);
  }
  return calls;
}

}  // namespace temper
