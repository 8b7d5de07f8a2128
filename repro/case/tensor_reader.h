#pragma once

#include <optional>

#include "repro/case/case.h"
#include "repro/case/toml_reader.h"

namespace temper {

// Reads a table such as { fill = "wide", seed = 3 } or { values = [1, 2] }. `declared` supplies the
// element type and shape where the table does not.
absl::StatusOr<CaseTensor> ReadCaseTensor(const TomlValue& table,
                                          const std::optional<DeclaredType>& declared);

}  // namespace temper
