#include "runtime/op/dispatch.h"

#include <algorithm>
#include <utility>

#include "runtime/op/resolve.h"

namespace temper {
namespace {

std::vector<Tensor> ConstantsOf(const NodeContext& context) {
  std::vector<Tensor> constants;
  constants.reserve(context.inputs.size());
  for (const Operand& input : context.inputs)
    constants.push_back(input.constant != nullptr ? *input.constant : Tensor());
  return constants;
}

absl::Status AllocateAndLaunch(const Graph& graph, const Node& node, const PreparedKernel& prepared,
                               const LaunchBuffers& buffers, const Environment& environment) {
  const auto& [inputs, outputs, scratch] = buffers;
  const KernelTraits& traits = prepared.kernel->traits;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i] == kNoValue || outputs[i].present()) continue;
    ABSL_ASSIGN_OR_RETURN(outputs[i],
                          Tensor::Allocate(prepared.outputs[i], &environment.allocator));
  }
  if (scratch.size < traits.scratch_bytes) {
    ABSL_ASSIGN_OR_RETURN(scratch,
                          environment.allocator.Allocate(traits.scratch_bytes, kVectorAlignment));
  }
  const KernelCall call{graph,           node,         *prepared.def, inputs, outputs,
                        scratch.bytes(), traits.detail};
  ABSL_RETURN_IF_ERROR(environment.observer.BeforeLaunch(call));
  const bool has_work =
      std::ranges::any_of(outputs, [](const Tensor& output) { return !output.bytes().empty(); });
  absl::Status status;
  if (has_work) status = prepared.kernel->Launch({inputs, outputs, call.scratch, environment.pool});
  environment.observer.AfterLaunch(call, status);
  return status;
}

}  // namespace

absl::StatusOr<PreparedKernel> Prepare(const Graph& graph, const NodeContext& context,
                                       KernelTier tier, const Environment& environment) {
  ABSL_ASSIGN_OR_RETURN(Resolved resolved, Resolve(graph, context, environment.registry));
  const KernelRequest request{context, resolved, environment.allocator, environment.pool};
  const std::vector<Tensor> constants = ConstantsOf(context);
  absl::Status failure = Unsupported("no kernel is registered");
  for (const KernelDef& def : environment.registry.KernelsFor(context.node.op)) {
    if (def.tier < tier) continue;
    const KernelCall call{graph, context.node, def, constants};
    failure = environment.observer.BeforePrepare(call);
    if (!failure.ok()) break;
    KernelOr kernel = def.prepare(request);
    environment.observer.AfterPrepare(call, kernel.status());
    if (kernel.ok()) {
      resolved.outputs.resize(context.node.outputs.size());
      return PreparedKernel{&def, *std::move(kernel), std::move(resolved.outputs)};
    }
    failure = kernel.status();
    if (!absl::IsUnimplemented(failure)) break;
  }
  return InContext(failure, graph.Describe(context.node));
}

absl::Status Launch(const Graph& graph, const Node& node, const PreparedKernel& prepared,
                    const LaunchBuffers& buffers, const Environment& environment) {
  const absl::Status status = AllocateAndLaunch(graph, node, prepared, buffers, environment);
  return status.ok() ? status : InContext(status, graph.Describe(node));
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Graph& graph, const NodeContext& context,
                                             const Environment& environment) {
  ABSL_ASSIGN_OR_RETURN(const PreparedKernel prepared,
                        Prepare(graph, context, KernelTier::kReference, environment));
  std::vector<Tensor> outputs(context.node.outputs.size());
  Buffer scratch;
  ABSL_RETURN_IF_ERROR(
      Launch(graph, context.node, prepared, {ConstantsOf(context), outputs, scratch}, environment));
  return outputs;
}

NodeContext ContextOf(const Node& node, int opset, std::span<const Tensor> inputs) {
  NodeContext context{node, opset, std::vector<Operand>(inputs.size())};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].present()) context.inputs[i] = {&inputs[i].type(), &inputs[i]};
  }
  return context;
}

}  // namespace temper
