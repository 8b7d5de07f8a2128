#pragma once

#include <filesystem>

#include "runtime/tensor/tensor.h"

namespace temper {

// Examples in a .npy or .pb file, or under any other name in IDX format, which may be gzipped.
// Errors name the file.
absl::StatusOr<Tensor> ReadDataFile(const std::filesystem::path& path);

}  // namespace temper
