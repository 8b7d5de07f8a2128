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

absl::StatusOr<LaunchBuffers> AllocateLaunch(const Graph& graph, const Node& node,
                                             const PreparedKernel& prepared,
                                             std::vector<Tensor> inputs, Allocator& allocator) {
  LaunchBuffers buffers{std::move(inputs), std::vector<Tensor>(node.outputs.size())};
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == kNoValue) continue;
    absl::StatusOr<Tensor> output = Tensor::Allocate(prepared.outputs[i], &allocator);
    if (!output.ok()) return InContext(output.status(), graph.Describe(node));
    buffers.outputs[i] = *std::move(output);
  }
  if (const size_t bytes = prepared.kernel->traits.scratch_bytes; bytes > 0) {
    absl::StatusOr<Buffer> scratch = allocator.Allocate(bytes, kVectorAlignment);
    if (!scratch.ok()) return InContext(scratch.status(), graph.Describe(node));
    buffers.scratch = *std::move(scratch);
  }
  return buffers;
}

absl::Status Launch(const Graph& graph, const Node& node, const PreparedKernel& prepared,
                    LaunchBuffers& buffers, const Environment& environment) {
  const KernelCall call{graph,
                        node,
                        *prepared.def,
                        buffers.inputs,
                        buffers.outputs,
                        buffers.scratch.bytes(),
                        prepared.kernel->traits.detail};
  absl::Status status = environment.observer.BeforeLaunch(call);
  if (status.ok()) {
    const bool has_work = std::ranges::any_of(
        buffers.outputs, [](const Tensor& output) { return !output.bytes().empty(); });
    if (has_work)
      status = prepared.kernel->Launch({call.inputs, call.outputs, call.scratch, environment.pool});
    environment.observer.AfterLaunch(call, status);
  }
  return status.ok() ? status : InContext(status, graph.Describe(node));
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Graph& graph, const NodeContext& context,
                                             const Environment& environment) {
  ABSL_ASSIGN_OR_RETURN(const PreparedKernel prepared,
                        Prepare(graph, context, KernelTier::kReference, environment));
  ABSL_ASSIGN_OR_RETURN(
      LaunchBuffers buffers,
      AllocateLaunch(graph, context.node, prepared, ConstantsOf(context), environment.allocator));
  ABSL_RETURN_IF_ERROR(Launch(graph, context.node, prepared, buffers, environment));
  return std::move(buffers.outputs);
}

NodeContext ContextOf(const Node& node, int opset, std::span<const Tensor> inputs) {
  NodeContext context{node, opset, std::vector<Operand>(inputs.size())};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].present()) context.inputs[i] = {&inputs[i].type(), &inputs[i]};
  }
  return context;
}

}  // namespace temper
