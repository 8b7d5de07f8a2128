#include "sanitizers/fault_locator.h"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <limits>
#include <mutex>
#include <utility>

#include "sanitizers/finding.h"

namespace temper {
namespace {

// A signal handler has no other way to its state.
// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables)
thread_local const KernelCall* own_call = nullptr;
// For a thread that only helps with a loop. With several calls at once it may be the wrong one.
std::atomic<const KernelCall*> latest_call = nullptr;
struct sigaction previous_action;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

class NearestBuffer {
 public:
  explicit NearestBuffer(const void* address) : address_(reinterpret_cast<intptr_t>(address)) {}

  void Consider(std::span<const std::byte> bytes, const std::string& name) {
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
      description_ = absl::StrCat("inside ", name, ", which is read-only");
    }
  }

  const std::string& description() const { return description_; }

 private:
  intptr_t address_;
  intptr_t distance_ = 4096 + kVectorAlignment;  // A guard page, and the slack of alignment.
  std::string description_ = "near none of its operands: in the kernel's packed weights, or wild";
};

std::string DescribeAddress(const KernelCall& call, const void* address) {
  NearestBuffer nearest(address);
  const auto consider = [&](std::string_view role, std::span<const Tensor> tensors,
                            const std::vector<ValueId>& ids) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      nearest.Consider(tensors[i].bytes(),
                       absl::StrCat(role, " ", i, " ('", call.graph.NameOf(ids[i]), "', ",
                                    tensors[i].type().ToString(), ")"));
    }
  };
  consider("input", call.inputs, call.node.inputs);
  consider("output", call.outputs, call.node.outputs);
  nearest.Consider(call.scratch, "its scratch memory");
  return nearest.description();
}

// It allocates, which is safe enough here: the fault came from a kernel, and the process is ending.
void OnFault(int signal, siginfo_t* info, void* context) {
  const KernelCall* const latest = latest_call.exchange(nullptr);
  if (const KernelCall* call = own_call != nullptr ? std::exchange(own_call, nullptr) : latest) {
    Print({absl::StrCat("memory-fault: ", call->node.op, " (", call->def.name, ")"),
           absl::StrCat(call->graph.Describe(call->node), ", kernel ", call->def.name,
                        call->detail.empty() ? "" : " ", call->detail, ", touched memory ",
                        DescribeAddress(*call, info->si_addr))});
  }
  if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(signal, info, context);
  } else {
    sigaction(signal, &previous_action, nullptr);  // The instruction faults again, into that.
  }
}

void InstallHandler() {
  struct sigaction action = {};
  action.sa_sigaction = OnFault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &previous_action);
}

}  // namespace

void BeginLocatingFaults(const KernelCall& call) {
  // On first use, so that it stands in front of libFuzzer's handler.
  static std::once_flag installed;
  std::call_once(installed, InstallHandler);
  own_call = &call;
  latest_call.store(&call, std::memory_order_relaxed);
}

void EndLocatingFaults() {
  const KernelCall* call = std::exchange(own_call, nullptr);
  latest_call.compare_exchange_strong(call, nullptr, std::memory_order_relaxed);
}

}  // namespace temper
