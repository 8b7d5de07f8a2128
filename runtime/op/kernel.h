#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/thread_pool.h"
#include "runtime/memory/allocator.h"
#include "runtime/op/op_def.h"

namespace temper {

class Gpu;
struct GpuQueue;

// One launch. Outputs and scratch start with unspecified contents. They overlap no input, but as
// KernelTraits::sharing allows.
struct LaunchArgs {
  std::span<const Tensor> inputs;  // Absent where left out or absorbed.
  std::span<Tensor> outputs;       // Absent where left out. At least one has elements.
  std::span<std::byte> scratch;
  ThreadPool& pool;
  Gpu* gpu = nullptr;
  const GpuQueue* queue = nullptr;  // For Route::kGpu, whose operands the host cannot touch.
};

// What a prepared kernel needs from the plan.
struct KernelTraits {
  enum class Input : uint8_t {
    kPlain,
    kInLayout,  // Arrives in `layout`.
    // The launch does not get it: a constant that the kernel copied, so that the plan can free it,
    // or a value of which it needs only the type.
    kAbsorbed,
  };

  // Whether the first output may be given the very bytes of `shared_input`.
  enum class Sharing : uint8_t {
    kNone,
    kInPlace,  // The kernel reads each element before it writes that element.
    kView,     // The output has the same bytes, so the kernel then has nothing to do.
  };

  Input input(size_t index) const { return index < inputs.size() ? inputs[index] : Input::kPlain; }

  Layout layout = Layout::kPlain;  // Of the outputs.
  std::vector<Input> inputs;
  size_t scratch_bytes = 0;
  Sharing sharing = Sharing::kNone;
  size_t shared_input = 0;
  std::string detail;  // The vendor's name for the implementation.
};

// Immutable once prepared: any thread may launch it, and several at once.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual absl::Status Launch(const LaunchArgs& args) const = 0;

  KernelTraits traits;
};

struct KernelRequest : NodeContext {
  template <typename Params>
  const Params& params() const {
    return std::any_cast<const Params&>(resolved.params);
  }
  const TensorType& output(size_t index = 0) const { return resolved.outputs[index]; }

  const Resolved& resolved;
  Allocator& allocator;
  ThreadPool& pool;
  Gpu* gpu = nullptr;
};

using KernelOr = absl::StatusOr<std::unique_ptr<Kernel>>;

enum class KernelTier : uint8_t { kTuned, kReference };

// Where a kernel's inputs and outputs lie.
enum class Route : uint8_t { kHost, kGpu, kHostToGpu, kGpuToHost };

struct KernelDef {
  // Its outputs and its scratch memory.
  bool writes_gpu() const { return route == Route::kGpu || route == Route::kHostToGpu; }

  std::string_view op;
  // Such as "onednn", "cudnn" or "reference". With `op` it identifies the kernel.
  std::string_view name;
  KernelTier tier;
  // A tuned kernel declines a node by returning `Unsupported(reason)`.
  KernelOr (*prepare)(const KernelRequest&);
  Route route = Route::kHost;
};

}  // namespace temper
