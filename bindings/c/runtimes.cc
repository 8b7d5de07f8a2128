#include "bindings/c/handles.h"
#include "bindings/c/heap_reserve.h"
#include "bindings/common/fork_gate.h"
#include "bindings/common/setup.h"

namespace temper {
namespace {

// Stops all work before its next kernel while the heap is exhausted. See heap_reserve.h.
class HeapObserver final : public ForkGate {
 public:
  absl::Status BeforePrepare(const KernelCall& call) override {
    ABSL_RETURN_IF_ERROR(CheckHeap());
    return ForkGate::BeforePrepare(call);
  }
  absl::Status BeforeLaunch(const KernelCall&) override { return CheckHeap(); }
  absl::Status BeforeSubgraph(const Graph&, const Node&, const OpDef&) override {
    return CheckHeap();
  }

 private:
  static absl::Status CheckHeap() { return HeapIsExhausted() ? HeapExhausted() : absl::OkStatus(); }
};

}  // namespace
}  // namespace temper

temper_error* temper_runtime_create(const char* device, int threads, size_t memory_limit,
                                    temper_runtime** runtime) {
  return temper::NewHandle(runtime, [&]() -> absl::StatusOr<std::shared_ptr<temper::Runtime>> {
    ABSL_RETURN_IF_ERROR(temper::NotNull({{"device", device}}));
    return temper::OpenRuntime(device, {.threads = threads,
                                        .memory_limit = memory_limit,
                                        .observer = std::make_shared<temper::HeapObserver>()});
  });
}

void temper_runtime_close(temper_runtime* runtime) {
  if (runtime != nullptr) runtime->value->Close();
}

void temper_runtime_release(temper_runtime* runtime) { delete runtime; }
