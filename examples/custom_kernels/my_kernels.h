#pragma once

#include "runtime/op/registry.h"

namespace example {

// Computes cap * tanh(x / cap). In a model, this is the operator SoftCap of the domain "example".
inline constexpr std::string_view kSoftCapOp = "example.SoftCap";

void RegisterSoftCap(temper::Registry& registry);

// Adds a kernel for a Conv in fp32 whose window is one element.
void RegisterPointwiseConv(temper::Registry& registry);

}  // namespace example
