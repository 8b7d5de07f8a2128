#include "repro/launch/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"

namespace temper {

absl::StatusOr<TemporaryFolder> TemporaryFolder::Create() {
  std::error_code error;
  std::string name = std::filesystem::temp_directory_path(error) / "temper-XXXXXX";
  if (!error && mkdtemp(name.data()) == nullptr) error.assign(errno, std::generic_category());
  if (error)
    return absl::UnavailableError(
        absl::StrCat("cannot make a folder under TMPDIR: ", error.message()));
  return TemporaryFolder(std::filesystem::absolute(name));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code error;
  if (!path_.empty()) std::filesystem::remove_all(path_, error);
}

}  // namespace temper
