#pragma once

#include <memory>

#include "runtime/op/registry.h"

namespace temper {

// Every operator, kernel and fusion that Temper ships. Callers may add their own.
std::shared_ptr<Registry> BuiltinRegistry();

// Written by the build, from the files under ops/.
void RegisterOperators(Registry& table);

}  // namespace temper
