#include "runtime/base/status.h"

namespace temper {

absl::Status InContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace temper
