#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/op/kernel_observer.h"
#include "runtime/op/registry.h"

// Chooses, prepares and launches kernels. A kernel's author needs only Environment, and Evaluate
// for a fusion or an error bound. The node's operator must be in the registry, and the node must
// have passed compilation's checks. Every error names the node. Thread-safe.
namespace temper {

class RandomKeys;  // Internal.
class ShapeTrace;  // Internal.

// What a runtime lends to passes and kernels. The references are valid during the call that
// receives them.
struct Environment {
  const Registry& registry;
  Allocator& allocator;
  ThreadPool& pool;
  KernelObserver& observer;
  const Tuning& tuning;
  int parallel_nodes = 1;  // How many nodes of one run may be in progress at once.
  Gpu* gpu = nullptr;      // Null if the runtime has none.
  // These are for Temper's own code. The trace is set while passes run on shapes that may change.
  WeightStore* weights = nullptr;
  ShapeTrace* trace = nullptr;
  RandomKeys* random_keys = nullptr;  // Null if random numbers are frozen.
};

// The kernel that accepted a node.
struct PreparedKernel {
  const KernelDef* def = nullptr;
  std::shared_ptr<const Kernel> kernel;
  std::vector<TensorType> outputs;  // One for each output of the node.
  bool is_random = false;
};

// Prepares the first kernel, from `tier` on, that accepts the node. If none does, the error is the
// last kernel's reason. If a tuned kernel was wanted and the node gets a reference kernel, or runs
// on the CPU although there is a GPU, the log of runtime/base/log.h says why.
absl::StatusOr<PreparedKernel> Prepare(const Graph& graph, const NodeContext& context,
                                       KernelTier tier, const Environment& environment);

// Calls KernelDef::pack_early of the kernel that is tried first for the node, if it has one.
absl::Status PackEarly(const Graph& graph, const Node& node, KernelTier tier,
                       const Environment& environment);

// The memory of one launch, with an entry for each input and output of the node.
struct LaunchBuffers {
  std::span<const Tensor> inputs;
  std::span<Tensor> outputs;
  Buffer& scratch;
  int stream = 0;  // For a kernel on the GPU.
};

// Allocates the outputs and the scratch memory that are not there yet, and launches the kernel.
absl::Status Launch(const Graph& graph, const Node& node, const PreparedKernel& prepared,
                    const LaunchBuffers& buffers, const Environment& environment);

// Runs one node on reference kernels, and returns its outputs. The context must have the elements
// of every input that is read. `graph` supplies only names and the opset.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Graph& graph, const NodeContext& context,
                                             const Environment& environment);

// Returns a context whose inputs are the constants `inputs`. It points into them and at `node`.
NodeContext ContextOf(const Node& node, int opset, std::span<const Tensor> inputs);
// Does the reverse: returns the context's constants, with an absent tensor for each other input.
std::vector<Tensor> ConstantsOf(const NodeContext& context);

}  // namespace temper
