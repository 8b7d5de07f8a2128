#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "repro/case/case.h"

// What a regression test needs of its host. A test that lacks it is skipped, and never passes.
namespace temper {

// As `found.libraries`, it says that the case needs the cuDNN and cuBLAS code, in any version.
inline constexpr std::string_view kNeedsCudnn = "cuDNN";

// An Unavailable error that `Conclude` turns into the exit status of a skipped test.
absl::Status Skipped(std::string_view reason);
bool IsSkipped(const absl::Status& status);

// The file that names the instruction set of a byte-level input: NAME.isa for NAME.TARGET.bin.
std::filesystem::path IsaFileOf(const std::filesystem::path& input);

// The instruction set on which a case file or a byte-level input was found, or "".
std::string IsaOf(const std::filesystem::path& path);

// Each of these gives a `Skipped` error that names what is missing.
// Whether the case can run at all.
absl::Status CheckCanRun(const Case& c);
// Whether this process runs on `isa`, which may be empty for any.
absl::Status CheckIsa(std::string_view isa);
// Whether a clean run in this process shows that the case's bug is gone.
absl::Status CheckCanFail(const Case& c);

}  // namespace temper
