#include "runtime/base/output_check.h"

#include <system_error>

#include "runtime/base/file_system.h"
#include "runtime/base/status.h"

namespace temper {

namespace fs = std::filesystem;

bool IsSameFile(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (fs::equivalent(a, b, error)) return true;
  const absl::StatusOr<fs::path> resolved = SystemFiles()->Resolve(a);
  if (resolved.ok()) return resolved == SystemFiles()->Resolve(b);
  // Resolve refuses the name of a folder, such as a path that ends in a slash.
  const fs::path folder = fs::weakly_canonical(fs::absolute(a, error), error);
  return !folder.empty() && folder == fs::weakly_canonical(fs::absolute(b, error), error);
}

absl::Status CheckOutput(const fs::path& output, std::span<const fs::path> inputs,
                         std::string_view kind,
                         absl::FunctionRef<bool(const fs::path&)> is_of_kind) {
  for (const fs::path& input : inputs) {
    if (IsSameFile(output, input))
      return Invalid(output.string(), ": writing it would overwrite the input ", input.string(),
                     "; choose another path");
  }
  std::error_code error;
  if (fs::is_regular_file(output, error) && !fs::is_empty(output, error) && !is_of_kind(output))
    return Invalid(output.string(), ": exists and is not ", kind,
                   "; choose another path, or remove the file");
  return absl::OkStatus();
}

}  // namespace temper
