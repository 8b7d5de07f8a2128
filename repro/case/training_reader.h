#pragma once

#include "repro/case/step.h"
#include "repro/case/toml_reader.h"

namespace temper {

// The keys that only the steps of training have.
absl::Status ReadTraining(const TomlValue& table, Step& step);

}  // namespace temper
