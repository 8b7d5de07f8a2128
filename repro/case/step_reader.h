#pragma once

#include "repro/case/case.h"
#include "repro/case/toml_reader.h"

namespace temper {

// Reads a case's `threads`. Each name is defined once, by a step that can run before those that use
// it.
absl::StatusOr<std::vector<Steps>> ReadThreads(const TomlValue& threads,
                                               const ByName<CaseGraph>& graphs);

// The declared types of a graph's inputs or outputs, by name.
ByName<std::optional<DeclaredType>> DeclaredTypes(const std::vector<Port>& ports);

}  // namespace temper
