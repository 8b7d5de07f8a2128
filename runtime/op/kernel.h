#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/thread_pool.h"
#include "runtime/base/tuning.h"
#include "runtime/memory/allocator.h"
#include "runtime/op/kernel_tier.h"
#include "runtime/op/op_def.h"

// A kernel computes one operator. It is prepared once for a node and the types of its inputs, and
// launched in each run. With SimpleKernel of kernels/common/simple_kernel.h:
//
//   KernelOr PrepareNeg(const KernelRequest& request) {
//     if (request.output().dtype() != DType::kFloat32) return Unsupported("it is not in fp32");
//     return SimpleKernel([](const LaunchArgs& args) {
//       std::ranges::transform(args.inputs[0].data<float>(),
//                              args.outputs[0].mutable_data<float>().begin(), std::negate());
//       return absl::OkStatus();
//     });
//   }
//
// A kernel's errors need not name the node, since the runtime adds that. A kernel must not throw.
namespace temper {

class Gpu;
class WeightStore;  // Internal.
struct GpuQueue;    // runtime/gpu/gpu_driver.h

// The operands of one launch, which the kernel must not keep beyond it. Outputs and scratch memory
// start with unspecified contents, and the kernel must write every element of each output. They
// overlap no input, except as KernelTraits::sharing allows.
struct LaunchArgs {
  std::span<const Tensor> inputs;  // Absent where left out or absorbed.
  std::span<Tensor> outputs;       // Absent where left out. At least one has elements.
  std::span<std::byte> scratch;    // KernelTraits::scratch_bytes, aligned to kVectorAlignment.
  ThreadPool& pool;                // For parallel loops.
  Gpu* gpu = nullptr;              // Null if the runtime has none.
  // Set for Route::kGpu. The host cannot touch the operands, and the kernel queues its work here.
  const GpuQueue* queue = nullptr;
  // For a node of which OpDef::is_random holds, the number from which this launch draws all others.
  // It is missing where a gradient runs the node again, and a kernel that needs it must then fail.
  std::optional<uint64_t> random_key;
  const Tensor* staged = nullptr;  // What KernelTraits::stage has returned, on the GPU.
};

// What a prepared kernel needs from the plan. The defaults suit a kernel on plain tensors.
struct KernelTraits {
  // How an input reaches the launch.
  enum class Input : uint8_t {
    kPlain,     // Row-major.
    kInLayout,  // In `layout`.
    // Not at all. Either it is a constant that the kernel copied when it was prepared, so that the
    // plan can free it, or the kernel needs only its type.
    kAbsorbed,
    kOnHost,  // Row-major and on the host, although the kernel runs on the GPU.
  };

  // Whether the first output may be given the very bytes of the input `shared_input`. The two must
  // then have the same size, or else preparing fails with Internal. The kernel must also work when
  // the plan does not share them.
  enum class Sharing : uint8_t {
    kNone,
    kInPlace,  // The kernel reads each element before it writes that element.
    kView,     // The output has the input's bytes, so with sharing there is nothing to do.
  };

  Input input(size_t index) const { return index < inputs.size() ? inputs[index] : Input::kPlain; }

  Layout layout = Layout::kPlain;  // The layout in which the kernel writes its outputs.
  std::vector<Input> inputs;       // Those beyond the end of this list are plain.
  size_t scratch_bytes = 0;        // Temporary memory that each launch gets for itself.
  Sharing sharing = Sharing::kNone;
  size_t shared_input = 0;
  std::string detail;  // For reports: a vendor's name for the implementation.
  // The first output begins with the bytes of the first input. It may be given those very bytes
  // with room after them, and the kernel then writes only the rest.
  bool appends = false;

  // These two are for Route::kGpu. A GPU cannot refuse a bad index, so `stage` may check the inputs
  // that are on the host before each launch. It returns a tensor with elements, which is uploaded.
  std::function<absl::StatusOr<Tensor>(std::span<const Tensor> inputs)> stage;
  std::vector<Buffer> gpu_tables;  // The kernel's own memory on the GPU, which each launch reads.
};

// A prepared kernel, which plans share. It is immutable, because several threads may launch it at
// once, and it may be destroyed on any thread.
class Kernel {
 public:
  virtual ~Kernel() = default;
  // Computes the outputs. An error fails the run; use Invalid for bad values, such as an index that
  // is out of range.
  virtual absl::Status Launch(const LaunchArgs& args) const = 0;

  KernelTraits traits;
};

// An arrangement of a constant input that suits a kernel.
struct WeightFormat {
  // Not empty. Kernels of one session that give the same name for a constant share one copy of it.
  std::string name;
  size_t bytes = 0;
  std::function<absl::Status(const Tensor& elements, std::span<std::byte> packed, ThreadPool&)>
      pack;
  // Optional, and the exact inverse of `pack`. It lets a session whose shapes are open free the
  // loaded elements. It is kept beyond the request, and may be called on any thread.
  std::function<absl::Status(std::span<const std::byte> packed, Tensor& elements, ThreadPool&)>
      unpack;
};

// A valid node for which a kernel is wanted. The request is valid only during `prepare`, so a
// kernel copies what it needs. A kernel that cannot apply `node.epilogue` must decline the node.
struct KernelRequest : NodeContext {
  // Returns Resolved::params. `Params` must be the type that the operator's header names.
  template <typename Params>
  const Params& params() const {
    return std::any_cast<const Params&>(resolved.params);
  }
  // Returns the type of an output. `index` must be below the node's number of outputs.
  const TensorType& output(size_t index = 0) const { return resolved.outputs[index]; }
  // Returns whether the input is constant. For KernelDef::packed_input, `constant` may be null even
  // so, since the loaded elements may have been freed.
  bool is_constant(size_t index) const {
    return has_input(index) && (constant(index) != nullptr || inputs[index].weight != nullptr);
  }
  // Returns a constant input in `format`, aligned to kVectorAlignment. It is packed once, however
  // many nodes and shapes use it. Fails as the allocator or the format's functions do.
  absl::StatusOr<Buffer> Pack(size_t input, const WeightFormat& format) const;

  const Resolved& resolved;
  Allocator& allocator;  // For what the kernel keeps, such as packed weights.
  ThreadPool& pool;
  const Tuning& tuning;                // The sizes at which kernels change how they work.
  Gpu* gpu = nullptr;                  // Null if the runtime has none.
  WeightStore* weights = nullptr;      // For Pack.
  const Registry* registry = nullptr;  // For a kernel that builds on another.
};

using KernelOr = absl::StatusOr<std::unique_ptr<Kernel>>;

// Where a kernel's inputs and outputs lie. The last two are for the copies between devices.
enum class Route : uint8_t { kHost, kGpu, kHostToGpu, kGpuToHost };

// How much further a kernel's results may be from the exact ones than its operator allows: each
// element by `absolute + relative * |exact value|`. Only the harness reads this.
struct KernelTolerance {
  double relative = 0;
  double absolute = 0;
};

// A kernel as a registry lists it.
struct KernelDef {
  // Returns whether the outputs and the scratch memory lie on the GPU.
  bool writes_gpu() const { return route == Route::kGpu || route == Route::kHostToGpu; }

  std::string_view op;
  // Such as "onednn", "cudnn" or "reference". Together with `op`, it names the kernel in reports.
  std::string_view name;
  KernelTier tier;
  // Returns a kernel for the node, or `Unsupported(reason)` to decline it. The next kernel is then
  // tried, and the log shows the reason. Any other error fails the compilation or the run. Several
  // threads may call this at once.
  KernelOr (*prepare)(const KernelRequest&);
  Route route = Route::kHost;
  KernelTolerance tolerance = {};  // NOLINT(readability-redundant-member-init): it may be left out.
  // The input, if any, of which `prepare` reads the elements only through KernelRequest::Pack.
  int packed_input = -1;
  // Optional. Calls Pack for that input while a graph with open shapes is compiled, if this kernel
  // is the first to be tried. Only the constants have types then, and nothing is resolved.
  absl::Status (*pack_early)(const KernelRequest&) = nullptr;
  // Without this, a tuned kernel is not asked about a node with an operand in kCompactTypes.
  bool takes_compact_types = false;
  // A node with an input or output that is not numeric goes only to kernels that set this, and they
  // get no other node. Such a kernel is launched even if its outputs are empty. Those that are not
  // numeric start absent, and the kernel allocates and stores them.
  bool non_numeric = false;
};

}  // namespace temper
