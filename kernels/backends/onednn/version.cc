#include "kernels/backends/onednn/version.h"

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace temper {

std::string OneDnnVersion() {
  const dnnl_version_t& version = *dnnl_version();
  return absl::StrCat(version.major, ".", version.minor, ".", version.patch);
}

std::string OneDnnIsa() {
  return absl::AsciiStrToUpper(
      absl::StripPrefix(dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa()), "cpu_isa_"));
}

void SetOneDnnCacheCapacity(int primitives) { dnnl_set_primitive_cache_capacity(primitives); }

}  // namespace temper
