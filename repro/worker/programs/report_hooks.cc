// Hooks that ASan and UBSan call before they print a report. If a kernel is running, they name the
// cause, the node, the kernel and the shapes first, above the report's stacks.
#include <sanitizer/asan_interface.h>

#include <cstdio>
#include <string_view>

#include "absl/strings/str_cat.h"

#include "sanitizers/crash/fault_locator.h"
#include "sanitizers/seams/current_call.h"

#if __has_feature(address_sanitizer)
namespace temper {
namespace {

void PrintCauseAndKernel(std::string_view cause) {
  const KernelCall* const own = CallOnThisThread();
  if (const KernelCall* const call = own != nullptr ? own : LatestCall())
    std::fputs(absl::StrCat(cause, " ", kRunningKernelMarker, Describe(*call), "\n").c_str(),
               stderr);
}

}  // namespace
}  // namespace temper

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the sanitizers' names.
extern "C" void __asan_on_error() {
  // After a use of freed memory, the graph may be freed too, and a second error in this hook would
  // suppress the report. The fault locator names the kernel below such a report instead.
  const std::string_view cause = __asan_get_report_description();
  if (cause.ends_with("-buffer-overflow")) temper::PrintCauseAndKernel(cause);
}

extern "C" void __ubsan_on_report() { temper::PrintCauseAndKernel("undefined behavior"); }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
#endif
