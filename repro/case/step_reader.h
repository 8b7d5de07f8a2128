#pragma once

#include "repro/case/case.h"
#include "repro/case/toml_reader.h"

// Reads steps of any kind, by way of their fields.
namespace temper {

// Reads a case's `threads`. Fails unless each name is defined once, by a step that can run before
// the steps that use it.
absl::StatusOr<std::vector<Steps>> ReadThreads(const TomlValue& threads,
                                               const ByName<CaseGraph>& graphs);

}  // namespace temper
