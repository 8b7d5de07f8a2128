#pragma once

#include <string>

namespace temper {

std::string OneDnnVersion();

// The instruction set that kernels use, spelled as ONEDNN_MAX_CPU_ISA takes it.
std::string OneDnnIsa();

// Sets how many primitives oneDNN keeps for reuse, process-wide.
void SetOneDnnCacheCapacity(int primitives);

}  // namespace temper
