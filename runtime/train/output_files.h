#pragma once

#include <filesystem>
#include <span>

#include "absl/status/status.h"

// CheckOutput of runtime/base/output_check.h, for the two kinds of file that training writes.
namespace temper {

absl::Status CheckModelOutput(const std::filesystem::path& output,
                              std::span<const std::filesystem::path> inputs = {});

// The file's header decides, so the check takes little time however large a checkpoint is.
absl::Status CheckCheckpointOutput(const std::filesystem::path& output);

}  // namespace temper
