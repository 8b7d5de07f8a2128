#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/op/kernel_observer.h"
#include "runtime/op/registry.h"

// Chooses, prepares and launches kernels. Every error names the node.
namespace temper {

// What a runtime lends to passes and kernels.
struct Environment {
  const Registry& registry;
  Allocator& allocator;
  ThreadPool& pool;
  KernelObserver& observer;
};

struct PreparedKernel {
  const KernelDef* def = nullptr;
  std::unique_ptr<const Kernel> kernel;
  std::vector<TensorType> outputs;  // One per output of the node.
};

// Prepares the first kernel, from `tier` on, that accepts the node.
absl::StatusOr<PreparedKernel> Prepare(const Graph& graph, const NodeContext& context,
                                       KernelTier tier, const Environment& environment);

// Allocates the outputs, one per output of the node, and the scratch memory.
absl::Status Launch(const Graph& graph, const Node& node, const PreparedKernel& prepared,
                    std::span<const Tensor> inputs, std::span<Tensor> outputs,
                    const Environment& environment);

// Runs one node on its reference kernel. `graph` supplies names only.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Graph& graph, const NodeContext& context,
                                             const Environment& environment);

// A context in which every input is one of `inputs`. It points into them.
NodeContext ContextOf(const Node& node, int opset, std::span<const Tensor> inputs);

}  // namespace temper
