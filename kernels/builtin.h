#pragma once

#include <memory>

namespace temper {

class Registry;  // runtime/op/registry.h

// Returns a new registry with every operator, kernel, gradient and fusion that Temper ships, for
// Runtime::Create. It is never null, and any thread may call this. To add kernels of your own to
// the result, include runtime/op/registry.h.
std::shared_ptr<Registry> BuiltinRegistry();

// Internal: the build generates this function from the files under kernels/ops/.
void RegisterOperators(Registry& table);

}  // namespace temper
