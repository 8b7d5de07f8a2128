#pragma once

#include <filesystem>
#include <string>

#include "runtime/train/checkpoint.h"

// Writes data files and checkpoints as other tools do, from the formats' descriptions and without
// the runtime's writers. The runtime must read back what went in.
namespace temper {

struct NpyStyle {
  int version = 1;  // 1 to 3.
  bool big_endian = false;
  bool fortran_order = false;
};
// The tensor may have any type but bfloat16.
std::string NpyContents(const Tensor& tensor, NpyStyle style);

inline constexpr std::array kIdxTypes = {DType::kUint8, DType::kInt8,    DType::kInt16,
                                         DType::kInt32, DType::kFloat32, DType::kFloat64};
std::string IdxContents(const Tensor& tensor);

// Lays the tensors out from the last name to the first. Version 1 leaves the origin out. No name or
// text may need an escape in JSON.
std::string CheckpointContents(const Checkpoint& checkpoint, int version);

// Writes `contents` as that many gzip streams in a row, or unzipped for 0.
absl::Status WriteZipped(const std::filesystem::path& path, std::string_view contents, int streams);

}  // namespace temper
