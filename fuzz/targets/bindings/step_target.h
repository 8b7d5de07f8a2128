#pragma once

#include <algorithm>
#include <span>

#include "fuzz/targets/bindings/steps.h"
#include "fuzz/targets/support/libfuzzer.h"
#include "repro/launch/verdict.h"

// libFuzzer's entry points for a target whose inputs are steps. A program includes this header
// once, and defines the three functions below.
namespace temper {

const Vocabulary& TargetVocabulary();
// Is called before libFuzzer starts a thread or installs a handler.
void SetUpTarget(std::span<char* const> arguments);
// Ends the process on a finding.
void TakeSteps(std::span<const BindingStep> steps);

// NOLINTBEGIN(misc-definitions-in-headers,cppcoreguidelines-avoid-non-const-global-variables)
// Whether the arguments name a stored input, rather than a corpus.
bool replays_a_file = false;

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  replays_a_file = std::ranges::any_of(std::span(*argv, *argc), [](std::string_view argument) {
    return !argument.starts_with('-') && argument.ends_with(".bin");
  });
  SetUpTarget({*argv, *argv + *argc});
  return SetDefaultFlags(argc, argv, {"-len_control=0", "-print_funcs=0"});
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  const std::string text = MutateBindingSteps(InputText(data, size), TargetVocabulary(), seed);
  if (text.size() > max_size) return 0;
  std::ranges::copy(text, data);
  return text.size();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto steps = ParseBindingSteps(InputText(data, size), TargetVocabulary());
  // A corpus may hold words that are gone, but a regression test must not pass unread.
  if (!steps.ok() && replays_a_file) std::_Exit(Conclude(steps.status()));
  if (!steps.ok()) return -1;
  TakeSteps(*steps);
  return 0;
}
// NOLINTEND(misc-definitions-in-headers,cppcoreguidelines-avoid-non-const-global-variables)

}  // namespace temper
