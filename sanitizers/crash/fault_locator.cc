#include "sanitizers/crash/fault_locator.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <mutex>

#include "sanitizers/config/ignored_by_tsan.h"
#include "sanitizers/reports/describe.h"
#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/current_call.h"

namespace temper {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): read by a signal handler.
std::array<struct sigaction, NSIG> previous_actions;

// Finds which of several buffers is closest to an address, and describes where the address lies.
class NearestBuffer {
 public:
  explicit NearestBuffer(const void* address) : address_(reinterpret_cast<intptr_t>(address)) {}

  void Consider(std::span<const std::byte> bytes, std::string_view role, const std::string& name) {
    if (bytes.data() == nullptr) return;
    const intptr_t before = reinterpret_cast<intptr_t>(bytes.data()) - address_;
    const intptr_t past = -before - std::ssize(bytes);
    const intptr_t distance = std::max({before, past + 1, intptr_t{0}});
    if (distance >= distance_) return;
    distance_ = distance;
    if (before > 0) {
      description_ = absl::StrCat(before, kBytesBeforeStart, name);
    } else if (past >= 0) {
      description_ = absl::StrCat(past, kBytesPastEnd, name);
    } else {
      description_ = absl::StrCat("inside ", name);
      inside_ = role;
    }
  }

  const std::string& description() const { return description_; }
  // The role of the buffer that holds the address, or "".
  std::string_view inside() const { return inside_; }

 private:
  intptr_t address_;
  std::string_view inside_;
  intptr_t distance_ = 4096 + kVectorAlignment;  // A guard page, and the slack of alignment.
  std::string description_ =
      "near none of its operands: in the kernel's packed weights, or through a wild pointer";
};

NearestBuffer Locate(const KernelCall& call, const void* address) {
  NearestBuffer nearest(address);
  const auto consider = [&](std::string_view role, std::span<const Tensor> tensors,
                            const std::vector<ValueId>& ids) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      nearest.Consider(tensors[i].bytes(), role,
                       absl::StrCat(role, " ", i, " ('", call.graph.NameOf(ids[i]), "', ",
                                    tensors[i].type().ToString(), ")"));
    }
  };
  consider("input", call.inputs, call.node.inputs);
  consider("output", call.outputs, call.node.outputs);
  nearest.Consider(call.scratch, "scratch", "its scratch memory");
  return nearest;
}

Finding MemoryFault(const KernelCall& call, const void* address, bool writes) {
  const NearestBuffer nearest = Locate(call, address);
  const auto details = [&](std::string_view cause, std::string_view remark) {
    return FindingDetails(
        cause, Describe(call),
        absl::StrCat("the kernel touched memory ", nearest.description(), remark));
  };
  const std::string signature = "memory-fault: " + KernelName(call);
  if (nearest.inside().empty()) return {signature, details("an access out of bounds", "")};
  if (call.def.route != Route::kHost || std::ranges::any_of(call.inputs, &Tensor::on_gpu))
    return {signature, details("an access to GPU memory from the host", "")};
  if (nearest.inside() == "input" && writes)
    return {signature, details("a write to an input", ", which is read-only")};
  // The signature names no kernel, since any kernel that used the buffer next would have faulted.
  return {absl::StrCat("memory-fault: freed ", nearest.inside()),
          details("a use of freed memory", ", which has been freed")};
}

void NameTheCall() {
  if (const KernelCall* const call = TakeCurrentCall())
    std::fputs(absl::StrCat(kRunningKernelMarker, Describe(*call), "\n").c_str(), stderr);
}

// This handler allocates, which is safe enough: the signal came from a kernel, and the process is
// ending.
void OnSignal(int signal, siginfo_t* info, void* context) {
  const IgnoredByTsan ignored_by_tsan;
  if (signal != SIGSEGV) {
    NameTheCall();
  } else if (const KernelCall* const call = TakeCurrentCall()) {
    constexpr greg_t kWriteBit = 2;
    const greg_t error = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR];
    Print(MemoryFault(*call, info->si_addr, (error & kWriteBit) != 0));
  }
  const struct sigaction& previous = previous_actions[signal];
  if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    sigaction(signal, &previous, nullptr);
    std::raise(signal);  // It arrives when this handler returns.
  }
}

void InstallHandlers() {
  struct sigaction action = {};
  action.sa_sigaction = OnSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT})
    sigaction(signal, &action, &previous_actions[signal]);
#if __has_feature(address_sanitizer)
  __asan_set_error_report_callback([](const char* /*report*/) { NameTheCall(); });
#endif
}

}  // namespace

void BeginLocatingFaults(const KernelCall& call) {
  // The handlers are installed on first use, which is after libFuzzer's, so that they run first.
  static std::once_flag installed;
  std::call_once(installed, InstallHandlers);
  SetCurrentCall(call);
}

void EndLocatingFaults() { ClearCurrentCall(); }

absl::Status FaultLocator::BeforePrepare(const KernelCall& call) {
  BeginLocatingFaults(call);
  return absl::OkStatus();
}

void FaultLocator::AfterPrepare(const KernelCall& /*call*/, const absl::Status& /*result*/) {
  EndLocatingFaults();
}

absl::Status FaultLocator::BeforeLaunch(const KernelCall& call) {
  BeginLocatingFaults(call);
  return absl::OkStatus();
}

void FaultLocator::AfterLaunch(const KernelCall& /*call*/, const absl::Status& /*result*/) {
  EndLocatingFaults();
}

}  // namespace temper
