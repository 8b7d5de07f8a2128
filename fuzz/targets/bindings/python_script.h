#pragma once

#include <span>
#include <string>
#include <string_view>

#include "fuzz/targets/bindings/steps.h"

// Turns an input of the `python` target into a script, which is python_steps.py followed by a call
// for each step.
namespace temper {

// The text of python_steps.py. The build defines this.
std::string_view PythonStepDefinitions();

// The functions that this text marks as places and as actions.
const Vocabulary& PythonVocabulary();

// Returns the calls. They hold only the vocabulary's words and numbers.
std::string PythonCalls(std::span<const BindingStep> steps);

}  // namespace temper
