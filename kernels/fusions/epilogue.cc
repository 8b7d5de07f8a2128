#include <optional>
#include <utility>

#include "kernels/fusions/chain.h"
#include "kernels/fusions/fusions.h"
#include "kernels/ops/elementwise/activation.h"
#include "kernels/ops/elementwise/arithmetic.h"
#include "kernels/ops/elementwise/unary.h"

namespace temper {
namespace {

bool IsMatrixProduct(const Node& node) { return node.op == "Gemm" || node.op == "MatMul"; }

// Returns the value that the next node adds to the chain's result, if an epilogue can do that
// addition.
std::optional<ValueId> NextAddend(const Chain& chain) {
  const Node* node = chain.next();
  if (node == nullptr || (node->op != "Add" && node->op != "Sum") || node->inputs.size() != 2)
    return std::nullopt;
  const TensorType& type = chain.TypeOf(chain.result());
  if (chain.TypeOf(node->outputs[0]) != type) return std::nullopt;
  const ValueId addend = node->inputs[chain.OtherInput()];
  const TensorType& addend_type = chain.TypeOf(addend);
  if (addend_type == type) return addend;

  // With a vector on the right, MatMul's last axis runs over rows rather than columns.
  if (!IsMatrixProduct(chain.head()) || chain.TypeOf(chain.head().inputs[1]).rank() < 2 ||
      addend_type.rank() == 0)
    return std::nullopt;
  const int64_t columns = type.dims().back();
  const bool is_row =
      addend_type.elements() == columns && addend_type.dims().back() == columns &&
      chain.ParamsOf<ArithmeticParams>(*node).aligned[chain.OtherInput()].back() == columns;
  return is_row ? std::optional(addend) : std::nullopt;
}

std::optional<Activation> NextActivation(const Chain& chain) {
  const Node* node = chain.next();
  if (node != nullptr && node->op == "Gelu" && IsMatrixProduct(chain.head()) &&
      chain.ParamsOf<UnaryParams>(*node).a == 0)
    return Activation{Activation::Kind::kGelu};
  if (node == nullptr || !IsActivation(node->op) || node->inputs[0] != chain.result())
    return std::nullopt;
  return chain.ParamsOf<ActivationParams>(*node).fixed;
}

absl::Status FuseEpilogue(Chain& chain, int64_t max_addends) {
  const Node& head = chain.head();
  const bool takes_any = head.op == "Conv" || head.op == "ConvTranspose" || IsMatrixProduct(head);
  if (!takes_any && head.op != "BatchNormalization") return absl::OkStatus();
  if (!IsFloat(chain.TypeOf(chain.result()).dtype())) return absl::OkStatus();

  Node fused = head;
  while (takes_any && fused.epilogue.addends < max_addends) {
    const std::optional<ValueId> addend = NextAddend(chain);
    if (!addend) break;
    fused.inputs.push_back(*addend);
    ++fused.epilogue.addends;
    chain.Extend();
  }
  if (const std::optional<Activation> activation = NextActivation(chain);
      activation && (takes_any || activation->kind == Activation::Kind::kRelu)) {
    fused.epilogue.activation = *activation;
    chain.Extend();
  }
  if (chain.size() > 1) chain.Replace(std::move(fused));
  return absl::OkStatus();
}

}  // namespace

absl::Status FuseEpilogues(Graph& graph, const Environment& environment) {
  return Chain::ForEach(graph, environment.registry, [&](Chain& chain) {
    return FuseEpilogue(chain, environment.tuning.epilogue_addends);
  });
}

}  // namespace temper
