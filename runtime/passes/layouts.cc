#include <utility>

#include "runtime/op/resolve.h"
#include "runtime/passes/passes.h"

namespace temper {
namespace {

class LayoutPropagator {
 public:
  LayoutPropagator(Graph& graph, KernelTier tier, const Environment& environment)
      : graph_(graph),
        tier_(tier),
        environment_(environment),
        twins_(graph.values.size(), kNoValue) {}

  absl::StatusOr<std::vector<PreparedKernel>> Run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      ABSL_ASSIGN_OR_RETURN(PreparedKernel prepared,
                            Prepare(graph_, ContextOf(graph_, node), tier_, environment_));
      const KernelTraits& traits = prepared.kernel->traits;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const bool in_layout = traits.input(i) == KernelTraits::Input::kInLayout;
        ABSL_RETURN_IF_ERROR(Require(node.inputs[i], in_layout ? traits.layout : Layout::kPlain));
      }
      Append(std::move(node), std::move(prepared));
    }
    for (Port& output : graph_.outputs) ABSL_RETURN_IF_ERROR(Require(output.value, Layout::kPlain));
    return std::move(kernels_);
  }

 private:
  void Append(Node node, PreparedKernel prepared) {
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) graph_.values[id].layout = prepared.kernel->traits.layout;
    }
    graph_.nodes.push_back(std::move(node));
    kernels_.push_back(std::move(prepared));
  }

  // Points `use` at a copy of its value in `layout`, if it is not in that layout already.
  absl::Status Require(ValueId& use, Layout layout) {
    if (use == kNoValue) return absl::OkStatus();
    const Value& value = graph_.values[use];
    if (value.layout == layout || !LayoutMatters(value.type->dims())) return absl::OkStatus();
    if (twins_[use] == kNoValue) {
      const char* suffix = layout == Layout::kPlain ? "/plain" : "/channels_last";
      twins_[use] = graph_.AddValue({.name = value.name + suffix, .type = value.type});
      Node reorder{.op = std::string(kReorderOp), .inputs = {use}, .outputs = {twins_[use]}};
      ABSL_ASSIGN_OR_RETURN(PreparedKernel prepared,
                            Prepare(graph_, ContextOf(graph_, reorder), tier_, environment_));
      Append(std::move(reorder), std::move(prepared));
    }
    use = twins_[use];
    return absl::OkStatus();
  }

  Graph& graph_;
  const KernelTier tier_;
  const Environment& environment_;
  std::vector<ValueId> twins_;  // Each value's copy in the other layout.
  std::vector<PreparedKernel> kernels_;
};

}  // namespace

absl::StatusOr<std::vector<PreparedKernel>> PropagateLayouts(Graph& graph, KernelTier tier,
                                                             const Environment& environment) {
  return LayoutPropagator(graph, tier, environment).Run();
}

}  // namespace temper
