#include "repro/run/fresh_comparison.h"

#include "repro/oracles/skips.h"
#include "repro/run/workload/serial_runner.h"

namespace temper {

std::optional<Finding> CompareWithFresh(std::string_view what,
                                        const absl::StatusOr<std::vector<Tensor>>& seen,
                                        const absl::StatusOr<std::vector<Tensor>>& fresh) {
  if (absl::IsResourceExhausted(seen.status()) || absl::IsResourceExhausted(fresh.status())) {
    CountSkip("history: one of two runs that were to be compared ran out of memory");
    return std::nullopt;
  }
  const std::string signature = absl::StrCat("differs-from-fresh: ", what);
  if (seen.status().code() != fresh.status().code()) {
    return Finding{signature, absl::StrCat("the outcome is ", StatusText(seen.status()),
                                           ", but without a history ", StatusText(fresh.status()))};
  }
  for (size_t i = 0; seen.ok() && i < seen->size(); ++i) {
    if (std::optional<Finding> finding =
            CheckSameBits(signature, absl::StrCat("output ", i), (*fresh)[i], (*seen)[i]))
      return finding;
  }
  return std::nullopt;
}

}  // namespace temper
