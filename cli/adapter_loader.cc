#include "cli/adapter_loader.h"

#include <dlfcn.h>

#include "repro/launch/builds.h"

namespace temper {

absl::StatusOr<void*> LoadAdapterEntry(std::string_view module, std::string_view feature) {
  const std::filesystem::path path =
      ProgramFolder() / "adapters" / absl::StrCat("lib", module, ".so");
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (void* const entry = library != nullptr ? dlsym(library, kAdapterEntry) : nullptr)
    return entry;
  return absl::UnavailableError(
      absl::StrCat(feature, " needs the command of `make release` or `make install`: ",
                   dlerror()));  // NOLINT(concurrency-mt-unsafe): glibc has one for each thread.
}

}  // namespace temper
