#pragma once

#include "runtime/op/registry.h"

namespace example {

// cap * tanh(x / cap). In a model it is SoftCap of the domain "example".
inline constexpr std::string_view kSoftCapOp = "example.SoftCap";

void RegisterSoftCap(temper::Registry& registry);

// For a Conv in fp32 whose window is one element.
void RegisterPointwiseConv(temper::Registry& registry);

}  // namespace example
