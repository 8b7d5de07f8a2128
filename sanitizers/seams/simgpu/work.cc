#include "sanitizers/seams/simgpu/work.h"

#include <cstdlib>
#include <utility>

#include "sanitizers/reports/describe.h"
#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/current_call.h"

namespace temper {

void FailOnGpu(std::string signature, std::string_view cause, std::string_view explanation) {
  const KernelCall* const call = CallOnThisThread();
  Print({std::move(signature),
         FindingDetails(cause, call != nullptr ? Describe(*call) : "", explanation)});
  std::abort();
}

}  // namespace temper
