#pragma once

#include "repro/case/case.h"
#include "repro/case/toml_reader.h"

namespace temper {

// Reads a case's `threads`. Every graph, session and result that a step names must exist by then.
absl::StatusOr<std::vector<Step>> ReadSteps(const TomlValue& threads,
                                            const ByName<CaseGraph>& graphs);

// The declared types of a graph's inputs or outputs, by name.
ByName<std::optional<DeclaredType>> DeclaredTypes(const std::vector<Port>& ports);

}  // namespace temper
