#include "sanitizers/crash/fault_locator.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <mutex>
#include <utility>

#include "absl/strings/str_join.h"

#include "runtime/gpu/gpu.h"
#include "sanitizers/config/unobserved.h"
#include "sanitizers/reports/finding.h"

namespace temper {
namespace {

// A signal handler has no other way to its state.
// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables)
thread_local const KernelCall* own_call = nullptr;
// For a thread that only helps with a loop. With several calls at once it may be the wrong one.
std::atomic<const KernelCall*> latest_call = nullptr;
std::array<struct sigaction, NSIG> previous_actions;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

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
      description_ = absl::StrCat(before, " bytes before the start of ", name);
    } else if (past >= 0) {
      description_ = absl::StrCat(past, " bytes past the end of ", name);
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
  std::string description_ = "near none of its operands: in the kernel's packed weights, or wild";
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
  const std::string details =
      absl::StrCat(Describe(call), ", touched memory ", nearest.description());
  if (nearest.inside().empty()) return {"memory-fault: " + KernelName(call), details};
  if (call.def.route != Route::kHost || std::ranges::any_of(call.inputs, [](const Tensor& input) {
        return Gpu::Holds(input.buffer());
      }))
    return {"memory-fault: " + KernelName(call), details + ", and the host cannot touch a GPU's"};
  if (nearest.inside() == "input" && writes)
    return {"memory-fault: " + KernelName(call), details + ", which is read-only"};
  // Whichever kernel came next would have met it.
  return {absl::StrCat("memory-fault: freed ", nearest.inside()),
          details + ", which has been freed"};
}

// Once only, since one report can lead to another signal.
const KernelCall* TakeCall() {
  const KernelCall* const latest = latest_call.exchange(nullptr);
  return own_call != nullptr ? std::exchange(own_call, nullptr) : latest;
}

void NameTheCall() {
  if (const KernelCall* const call = TakeCall())
    std::fputs(absl::StrCat("while running ", Describe(*call), "\n").c_str(), stderr);
}

// It allocates, which is safe enough here: the signal came from a kernel, and the process is
// ending.
void OnSignal(int signal, siginfo_t* info, void* context) {
  const Unobserved unobserved;
  if (signal != SIGSEGV) {
    NameTheCall();
  } else if (const KernelCall* const call = TakeCall()) {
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
  // On first use, so that it stands in front of libFuzzer's handler.
  static std::once_flag installed;
  std::call_once(installed, InstallHandlers);
  own_call = &call;
  latest_call.store(&call, std::memory_order_relaxed);
}

void EndLocatingFaults() {
  const KernelCall* call = std::exchange(own_call, nullptr);
  latest_call.compare_exchange_strong(call, nullptr, std::memory_order_relaxed);
}

const KernelCall* CallInProgress() { return latest_call.load(std::memory_order_relaxed); }

std::string KernelName(const KernelCall& call) {
  return absl::StrCat(call.node.op, " (", call.def.name, ")");
}

std::string Describe(const KernelCall& call) {
  const auto types = [&](const std::vector<ValueId>& ids, std::span<const Tensor> tensors) {
    std::vector<std::string> texts;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] == kNoValue) continue;
      const std::optional<TensorType> type = i < tensors.size() && tensors[i].present()
                                                 ? tensors[i].type()
                                                 : call.graph.values[ids[i]].type;
      texts.push_back(type ? type->ToString() : "?");
    }
    return absl::StrJoin(texts, ", ");
  };
  return absl::StrCat(call.graph.Describe(call.node), ", kernel ", call.def.name,
                      call.detail.empty() ? "" : " ", call.detail, ", from ",
                      types(call.node.inputs, call.inputs), " to ",
                      types(call.node.outputs, call.outputs));
}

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
