#include "sanitizers/seams/simgpu/work.h"

#include <cstdlib>
#include <utility>

#include "sanitizers/reports/finding.h"

namespace temper {

void FailOnGpu(std::string signature, std::string details) {
  Print({std::move(signature), std::move(details)});
  std::abort();
}

}  // namespace temper
