#include "sanitizers/seams/current_call.h"

#include <atomic>
#include <utility>

#include "absl/strings/str_cat.h"

#include "sanitizers/reports/describe.h"

namespace temper {
namespace {

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): read by signal handlers.
thread_local const KernelCall* own_call = nullptr;
std::atomic<const KernelCall*> latest_call = nullptr;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

}  // namespace

void SetCurrentCall(const KernelCall& call) {
  own_call = &call;
  latest_call.store(&call, std::memory_order_relaxed);
}

void ClearCurrentCall() {
  const KernelCall* call = std::exchange(own_call, nullptr);
  latest_call.compare_exchange_strong(call, nullptr, std::memory_order_relaxed);
}

const KernelCall* CallOnThisThread() { return own_call; }

const KernelCall* LatestCall() { return latest_call.load(std::memory_order_relaxed); }

const KernelCall* TakeCurrentCall() {
  const KernelCall* const latest = latest_call.exchange(nullptr);
  return own_call != nullptr ? std::exchange(own_call, nullptr) : latest;
}

std::string KernelName(const KernelCall& call) {
  return absl::StrCat(call.node.op, " (", call.def.name, ")");
}

std::string Describe(const KernelCall& call) {
  return DescribeNode(call.graph, call.node,
                      absl::StrCat(call.def.name, call.detail.empty() ? "" : " ", call.detail),
                      call.inputs, call.outputs);
}

}  // namespace temper
