#pragma once

#include <string>

// oneDNN's version and process-wide settings, for code that does not include its headers.
namespace temper {

std::string OneDnnVersion();

// Returns the instruction set that kernels use, spelled as ONEDNN_MAX_CPU_ISA takes it.
std::string OneDnnIsa();

// Sets how many primitives oneDNN keeps for reuse, process-wide.
void SetOneDnnCacheCapacity(int primitives);

}  // namespace temper
