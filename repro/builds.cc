#include "repro/builds.h"

#include <system_error>

#include "kernels/onednn/version.h"
#include "runtime/onnx/schema.h"

namespace temper {

std::filesystem::path ProgramFolder() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
}

absl::StatusOr<std::filesystem::path> FindProgram(std::string_view sanitizer,
                                                  std::string_view name) {
  std::error_code error;
  std::filesystem::path program =
      ProgramFolder().parent_path().parent_path() / sanitizer / "bin" / name;
  if (!std::filesystem::exists(program, error))
    return absl::UnavailableError(
        absl::StrCat(program.string(), " is missing; run `make ", sanitizer, "`"));
  return program;
}

std::string LibraryVersions() {
  return absl::StrCat("oneDNN ", OneDnnVersion(), ", ONNX ", OnnxVersion());
}

}  // namespace temper
