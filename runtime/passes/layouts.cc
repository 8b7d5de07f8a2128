#include <map>
#include <utility>

#include "runtime/graph/structure.h"
#include "runtime/op/resolve.h"
#include "runtime/op/weight.h"
#include "runtime/passes/passes.h"

namespace temper {
namespace {

// The layout and the device in which a reader needs a value.
struct Form {
  Layout layout = Layout::kPlain;
  bool on_gpu = false;
};

class LayoutPropagator {
 public:
  LayoutPropagator(Graph& graph, KernelTier tier, const Environment& environment)
      : graph_(graph), tier_(tier), environment_(environment), uses_(graph) {}

  absl::StatusOr<std::vector<PreparedKernel>> Run(const EarlierKernel& earlier_kernel) {
    std::vector<Node> nodes = std::exchange(graph_.nodes, {});
    graph_.nodes.reserve(nodes.size());
    kernels_.reserve(nodes.size());
    for (Node& node : nodes) {
      const PreparedKernel* const earlier = earlier_kernel ? earlier_kernel(node, graph_) : nullptr;
      ABSL_ASSIGN_OR_RETURN(PreparedKernel prepared,
                            earlier != nullptr
                                ? *earlier
                                : Prepare(graph_, ContextOf(graph_, node), tier_, environment_));
      ABSL_RETURN_IF_ERROR(CheckOutputTypes(node, prepared));
      const KernelTraits& traits = prepared.kernel->traits;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (traits.input(i) == KernelTraits::Input::kAbsorbed) {
          // An input that decides a shape must stay, because the node is resolved again later.
          if (environment_.registry.FindOp(node.op)->RoleOf(i) != Role::kShape)
            Absorb(node.inputs[i]);
          continue;
        }
        const bool in_layout = traits.input(i) == KernelTraits::Input::kInLayout;
        const bool on_gpu =
            prepared.def->route == Route::kGpu && traits.input(i) != KernelTraits::Input::kOnHost;
        ABSL_RETURN_IF_ERROR(
            Require(node.inputs[i], {in_layout ? traits.layout : Layout::kPlain, on_gpu}));
      }
      Append(std::move(node), std::move(prepared));
    }
    for (Port& output : graph_.outputs)
      ABSL_RETURN_IF_ERROR(Require(output.value, {.on_gpu = graph_.values[output.value].on_gpu}));
    return std::move(kernels_);
  }

 private:
  // Memory is planned by the graph's types, and written by the kernel's.
  absl::Status CheckOutputTypes(const Node& node, const PreparedKernel& prepared) const {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId id = node.outputs[i];
      if (id == kNoValue || graph_.values[id].type == prepared.outputs[i]) continue;
      return graph_.ErrorAt(node, absl::InternalError(absl::StrCat(
                                      "its kernel writes ", prepared.outputs[i].ToString(),
                                      ", but the plan has ", graph_.values[id].type->ToString())));
    }
    return absl::OkStatus();
  }

  // Handles an input that the kernel's launch does not get. A weight is freed once all its readers
  // have copied it, so that a model is not held both packed and plain. Any other value is replaced
  // by a placeholder of its type, so that the node need not wait for it.
  void Absorb(ValueId& id) {
    if (id == kNoValue) return;
    if (const Value& value = graph_.values[id]; !value.is_constant()) {
      id = graph_.AddValue({.name = value.name + "/type", .type = value.type, .absorbed = true});
      return;
    }
    if (++absorptions_[id] < uses_.count(id)) return;
    graph_.values[id].constant = Tensor();
    graph_.values[id].weight = nullptr;
    graph_.values[id].absorbed = true;
  }

  void Append(Node node, PreparedKernel prepared) {
    for (const ValueId id : node.outputs) {
      if (id == kNoValue) continue;
      const bool has_channels = graph_.values[id].type->rank() >= 2;
      graph_.values[id].layout = has_channels ? prepared.kernel->traits.layout : Layout::kPlain;
      graph_.values[id].on_gpu = prepared.def->writes_gpu();
    }
    graph_.nodes.push_back(std::move(node));
    kernels_.push_back(std::move(prepared));
  }

  // Points `use` at a copy of its value in `form`, if it is not in that form already.
  absl::Status Require(ValueId& use, Form form) {
    if (use == kNoValue) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(
        RestoreElements(graph_.values[use], environment_.allocator, environment_.pool));
    if (graph_.values[use].on_gpu != form.on_gpu) {
      // Only plain tensors go from one device to the other.
      ABSL_RETURN_IF_ERROR(RequireLayout(use, Layout::kPlain));
      ABSL_RETURN_IF_ERROR(form.on_gpu ? Convert(use, kUploadOp, "/gpu")
                                       : Convert(use, kDownloadOp, "/host"));
    }
    return RequireLayout(use, form.layout);
  }

  absl::Status RequireLayout(ValueId& use, Layout layout) {
    const Value& value = graph_.values[use];
    if (value.layout == layout || !LayoutMatters(value.type->dims())) return absl::OkStatus();
    return Convert(use, kReorderOp, layout == Layout::kPlain ? "/plain" : "/channels_last");
  }

  // Points `use` at the result of `op` on its value. All readers share one such conversion.
  absl::Status Convert(ValueId& use, std::string_view op, const char* suffix) {
    const ValueId source = use;
    const auto [conversion, is_new] = conversions_.try_emplace({source, op});
    if (is_new) {
      const Value& value = graph_.values[source];
      conversion->second = graph_.AddValue({.name = value.name + suffix, .type = value.type});
    }
    use = conversion->second;
    if (!is_new) return absl::OkStatus();
    // A weight is arranged and uploaded once, and not in each run.
    if (const Value& from = graph_.values[source];
        from.constant.present() && (op == kUploadOp || from.on_gpu)) {
      Value& copy = graph_.values[use];
      copy.constant = from.constant;
      copy.weight = from.weight;
      copy.on_gpu = true;
      if (op == kReorderOp) copy.layout = Layout::kChannelsLast;
      return absl::OkStatus();
    }
    Node node{.op = std::string(op), .inputs = {source}, .outputs = {use}};
    ABSL_ASSIGN_OR_RETURN(PreparedKernel prepared,
                          Prepare(graph_, ContextOf(graph_, node), tier_, environment_));
    Append(std::move(node), std::move(prepared));
    return absl::OkStatus();
  }

  Graph& graph_;
  const KernelTier tier_;
  const Environment& environment_;
  const Uses uses_;
  std::vector<int> absorptions_ = std::vector<int>(graph_.values.size());
  std::map<std::pair<ValueId, std::string_view>, ValueId> conversions_;
  std::vector<PreparedKernel> kernels_;
};

}  // namespace

absl::StatusOr<std::vector<PreparedKernel>> PropagateLayouts(Graph& graph, KernelTier tier,
                                                             const Environment& environment,
                                                             const EarlierKernel& earlier_kernel) {
  return LayoutPropagator(graph, tier, environment).Run(earlier_kernel);
}

}  // namespace temper
