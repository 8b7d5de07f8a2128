#include "repro/worker/replay_server.h"

#include <sanitizer/common_interface_defs.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

#include "kernels/backends/onednn/version.h"
#include "repro/case/onnx/schema.h"
#include "repro/launch/process.h"
#include "repro/launch/protocol.h"
#include "repro/launch/verdict.h"
#include "repro/worker/replay_program.h"
#include "runtime/base/limits.h"

namespace temper {
namespace {

// Does the slow start-up work once, for all forks. It must not make a runtime, or a fork's exit
// hooks would run in another order than those of a fresh process.
void WarmUp() {
  OnnxInputDTypes("Relu", kMaxOpset);
  OneDnnIsa();
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || \
    defined(TEMPER_FAST_BUILD)
  std::array<char, 64> name;
  __sanitizer_symbolize_pc(__builtin_return_address(0), "%f", name.data(), name.size());
#endif
}

[[noreturn]] void AnswerInFork(const std::vector<std::string>& arguments) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int status = ReplayProgram(arguments);
  std::cout.flush();
  // Only a case that ends its process has anything to test in the destructors of statics.
  if (std::ranges::count(arguments, "--here") > 0) std::exit(status);
  _exit(status);
}

}  // namespace

int ServeReplays() {
  WarmUp();
  for (std::string request; std::getline(std::cin, request);) {
    const pid_t child = fork();
    if (child == 0) AnswerInFork(absl::StrSplit(request, '\t'));
    int raw = 0;
    if (child < 0 || waitpid(child, &raw, 0) != child) return kExitBrokenSetUp;
    protocol::Send(protocol::RequestEnded{StatusFromWait(raw)});
  }
  return 0;
}

}  // namespace temper
