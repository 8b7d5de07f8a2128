#pragma once

#include "repro/case/case.h"
#include "repro/case/toml_reader.h"

namespace temper {

absl::Status ReadRuntime(const TomlValue& table, CaseRuntime& runtime);

// Reads those of `runtime`, `faults`, `schedule`, `process` and `found` that `root` has.
absl::Status ReadSettings(const TomlValue& root, Case& c);

}  // namespace temper
