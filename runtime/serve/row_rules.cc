#include "runtime/serve/row_rules.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "runtime/op/op_def.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

bool AreSharedFrom(const RowNode& n, size_t first) {
  return std::ranges::all_of(
      std::span(n.inputs).subspan(std::min(first, n.inputs.size())),
      [](const RowOperand& input) { return input.axis == RowOperand::kShared; });
}

bool HaveSameRows(const RowOperand& a, const RowOperand& b) {
  return a.has_rows() && a.axis == b.axis && a.type->dim(a.axis) == b.type->dim(b.axis);
}

// Whether the first input's rows stay on their axis, and keep their size.
bool KeepsTheAxis(const RowNode& n) {
  return std::ranges::all_of(
      n.outputs, [&](const RowOperand& output) { return HaveSameRows(n.inputs[0], output); });
}

int64_t AxisAttribute(const RowNode& n, int64_t fallback) {
  const int64_t axis = NodeContext{n.node}.Int("axis", fallback);
  return axis < 0 ? axis + n.inputs[0].type->rank() : axis;
}

// An input that is left out counts as having no negative element.
bool HasNoNegativeElement(const RowNode& n, size_t index) {
  if (index >= n.inputs.size() || n.inputs[index].type == nullptr) return true;
  const Tensor* const constant = n.inputs[index].constant;
  return constant != nullptr &&
         std::ranges::all_of(ToInt64s(*constant), [](int64_t x) { return x >= 0; });
}

bool NoneVaries(const RowNode& n) {
  return std::ranges::count(n.inputs, RowOperand::kVaries, &RowOperand::axis) == 0;
}

// Whether broadcasting puts the input's rows, if it has any, on those of the output. A single row
// broadcasts against any axis, and so does a stack that happens to have that axis's size.
bool LinesUp(const RowOperand& input, const RowOperand& output) {
  return !input.has_rows() ||
         (input.type->rank() - input.axis == output.type->rank() - output.axis &&
          input.type->dim(input.axis) == output.type->dim(output.axis));
}

bool WorksOnEachElement(const RowNode& n) {
  return NoneVaries(n) && std::ranges::all_of(n.inputs, [&](const RowOperand& input) {
           return LinesUp(input, n.outputs[0]);
         });
}

bool ExpandsRows(const RowNode& n) { return LinesUp(n.inputs[0], n.outputs[0]); }

// For an operator that could mix the rows of its one input only by reducing their axis. The output
// would then have no axis that grows.
bool HasOnlySharedParameters(const RowNode& n) { return AreSharedFrom(n, 1); }

// If only one factor has rows, the same holds for a product.
bool MultipliesEachMatrix(const RowNode& n) {
  const auto is_stack_of_matrices = [&](const RowOperand& factor) {
    return factor.has_rows() && factor.axis < factor.type->rank() - 2 &&
           LinesUp(factor, n.outputs[0]);
  };
  const bool has_one = !n.inputs[0].has_rows() || !n.inputs[1].has_rows();
  return AreSharedFrom(n, 2) &&
         (has_one || (is_stack_of_matrices(n.inputs[0]) && is_stack_of_matrices(n.inputs[1])));
}

bool MultipliesAndAddsRows(const RowNode& n) {
  return !(n.inputs[0].has_rows() && n.inputs[1].has_rows()) &&
         (n.inputs.size() < 3 || LinesUp(n.inputs[2], n.outputs[0]));
}

// With several operands that have rows, those must all have the letter that the output's rows have.
bool SumsWithinRows(const RowNode& n) {
  if (std::ranges::count_if(n.inputs, &RowOperand::has_rows) == 1) return true;
  const std::string equation = absl::StrReplaceAll(NodeContext{n.node}.Get<std::string>("equation"),
                                                   {{" ", ""}, {"->", ","}});
  const std::vector<std::string_view> terms = absl::StrSplit(equation, ',');
  if (terms.size() != n.inputs.size() + 1 || absl::StrContains(equation, '.')) return false;
  for (size_t i = 0; const RowOperand& input : n.inputs) {
    const std::string_view term = terms[i++];
    if (input.has_rows() &&
        (term[input.axis] != terms.back()[n.outputs[0].axis] ||
         input.type->dim(input.axis) != n.outputs[0].type->dim(n.outputs[0].axis)))
      return false;
  }
  return true;
}

// The elements keep their order, so the rows do if as many blocks lie outside them as before.
bool ReshapesRows(const RowNode& n) {
  const RowOperand &input = n.inputs[0], &output = n.outputs[0];
  return input.has_rows() &&
         input.type->Extent(0, input.axis) == output.type->Extent(0, output.axis);
}

bool WorksOnEachImage(const RowNode& n) {
  return n.inputs[0].axis == 0 && KeepsTheAxis(n) && AreSharedFrom(n, 1) && n.outputs.size() == 1 &&
         !NodeContext{n.node}.Flag("training_mode");
}

// A scale of 1.1 may keep the size of the rows' axis, and still interpolate along it.
bool ResizesEachImage(const RowNode& n) {
  const NodeContext context{n.node};
  const size_t scales_index = n.opset < 11 ? 1 : 2;
  for (size_t i = 1; i < n.inputs.size(); ++i) {
    if (i <= scales_index && n.inputs[i].axis != RowOperand::kShared) return false;
  }
  std::vector<float> scales = context.Get<std::vector<float>>("scales");
  if (scales_index < n.inputs.size() && n.inputs[scales_index].type != nullptr) {
    if (n.inputs[scales_index].constant == nullptr) return false;
    for (const double scale : ToDoubles(*n.inputs[scales_index].constant))
      scales.push_back(static_cast<float>(scale));
  }
  const Dims axes = context.Get<Dims>("axes", {0});
  for (size_t i = 0; i < std::min(axes.size(), scales.size()); ++i) {
    if (axes[i] % n.inputs[0].type->rank() == 0 && scales[i] != 1) return false;
  }
  return n.inputs[0].axis == 0 && KeepsTheAxis(n) &&
         context.Get<std::string>("keep_aspect_ratio_policy", "stretch") == "stretch" &&
         !context.Get<std::string>("coordinate_transformation_mode").starts_with("tf_");
}

bool WorksAlongALaterAxis(const RowNode& n) {
  const bool flattens = n.opset < 13 && n.node.op.ends_with("max");
  return KeepsTheAxis(n) && AreSharedFrom(n, 1) &&
         AxisAttribute(n, flattens ? 1 : -1) > n.inputs[0].axis;
}

bool ConcatenatesBesideRows(const RowNode& n) {
  return AxisAttribute(n, 1) != n.outputs[0].axis &&
         std::ranges::all_of(
             n.inputs, [&](const RowOperand& input) { return HaveSameRows(input, n.outputs[0]); });
}

bool SplitsBesideRows(const RowNode& n) { return KeepsTheAxis(n) && AreSharedFrom(n, 1); }

// The ends may be sizes of the stack. With steps forward, a slice that keeps the size of an axis
// keeps its order.
bool SlicesBesideRows(const RowNode& n) {
  return KeepsTheAxis(n) && AreSharedFrom(n, 3) && HasNoNegativeElement(n, 4) &&
         (n.inputs.size() < 2 || n.inputs[1].axis == RowOperand::kShared);
}

bool PadsBesideRows(const RowNode& n) {
  const Dims pads = NodeContext{n.node}.Get<Dims>("pads");
  return KeepsTheAxis(n) && AreSharedFrom(n, 1) && HasNoNegativeElement(n, 1) &&
         std::ranges::all_of(pads, [](int64_t pad) { return pad >= 0; });
}

bool TilesBesideRows(const RowNode& n) {
  const RowOperand &input = n.inputs[0], &output = n.outputs[0];
  if (input.has_rows()) return KeepsTheAxis(n) && AreSharedFrom(n, 1);
  return input.type->dim(output.axis) == 1;
}

bool GathersBesideRows(const RowNode& n) {
  const RowOperand &data = n.inputs[0], &indices = n.inputs[1];
  return data.has_rows() ? !indices.has_rows() && AxisAttribute(n, 0) != data.axis : true;
}

bool GathersElementsOfRows(const RowNode& n) {
  return HaveSameRows(n.inputs[0], n.inputs[1]) && AxisAttribute(n, 0) != n.inputs[0].axis;
}

bool AccumulatesBesideRows(const RowNode& n) {
  if (!KeepsTheAxis(n) || !AreSharedFrom(n, 1) || n.inputs[1].constant == nullptr) return false;
  const int64_t rank = n.inputs[0].type->rank();
  return std::ranges::none_of(ToInt64s(*n.inputs[1].constant), [&](int64_t axis) {
    return axis == n.inputs[0].axis || axis == n.inputs[0].axis - rank;
  });
}

bool WorksOnEachMatrix(const RowNode& n) {
  return KeepsTheAxis(n) && AreSharedFrom(n, 1) && n.inputs[0].axis < n.inputs[0].type->rank() - 2;
}

// The inputs are X, three weights, the lengths and the initial states.
bool RecursOverEachSequence(const RowNode& n) {
  const int batch_axis = NodeContext{n.node}.Flag("layout") ? 0 : 1;
  for (size_t i = 0; i < n.inputs.size(); ++i) {
    const bool is_weight = (i >= 1 && i <= 3) || i == 7;
    const int expected = is_weight ? RowOperand::kShared : i == 4 ? 0 : batch_axis;
    if (n.inputs[i].type != nullptr && n.inputs[i].axis != expected) return false;
  }
  return true;
}

struct RowRule {
  std::string_view ops;  // Each has a space on either side.
  bool (*holds)(const RowNode&);
};

constexpr std::array kRowRules = {
    RowRule{
        " Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr "
        "BitwiseXor Cast CastLike Ceil Celu Clip Cos Cosh Div Dropout Elu Equal Erf Exp Floor "
        "Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less "
        "LessOrEqual Log Max Mean Min Mish Mod Mul Neg Not Or PRelu Pow Reciprocal Relu Round "
        "Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Swish Tan Tanh "
        "ThresholdedRelu Where Xor ",
        WorksOnEachElement},
    RowRule{" ArgMax ArgMin DequantizeLinear OneHot QLinearMatMul QuantizeLinear ReduceL1 ReduceL2 "
            "ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
            "ReduceSumSquare Transpose ",
            HasOnlySharedParameters},
    RowRule{" MatMul MatMulInteger ", MultipliesEachMatrix},
    RowRule{" Gemm ", MultipliesAndAddsRows},
    RowRule{" Einsum ", SumsWithinRows},
    RowRule{" Expand ", ExpandsRows},
    RowRule{" Flatten Reshape Squeeze Unsqueeze ", ReshapesRows},
    RowRule{
        " AveragePool BatchNormalization Conv ConvInteger ConvTranspose DepthToSpace "
        "GlobalAveragePool "
        "GlobalLpPool GlobalMaxPool GroupNormalization InstanceNormalization LRN LpPool MaxPool "
        "QLinearConv SpaceToDepth ",
        WorksOnEachImage},
    RowRule{" Resize Upsample ", ResizesEachImage},
    RowRule{" Hardmax LayerNormalization LogSoftmax LpNormalization RMSNormalization Softmax TopK ",
            WorksAlongALaterAxis},
    RowRule{" Concat ", ConcatenatesBesideRows},
    RowRule{" Split ", SplitsBesideRows},
    RowRule{" Slice ", SlicesBesideRows},
    RowRule{" Pad ", PadsBesideRows},
    RowRule{" Tile ", TilesBesideRows},
    RowRule{" Gather ", GathersBesideRows},
    RowRule{" GatherElements ", GathersElementsOfRows},
    RowRule{" CumSum ", AccumulatesBesideRows},
    RowRule{" Trilu com.microsoft.MatMulNBits ", WorksOnEachMatrix},
    RowRule{" GRU LSTM RNN ", RecursOverEachSequence}};

}  // namespace

bool WorksRowByRow(const RowNode& node) {
  const std::string op = absl::StrCat(" ", node.node.op, " ");
  const auto* const rule = std::ranges::find_if(
      kRowRules, [&](const RowRule& candidate) { return absl::StrContains(candidate.ops, op); });
  // Before opset 7, operators broadcast by other rules.
  return rule != kRowRules.end() && node.opset >= 7 && !node.outputs.empty() && rule->holds(node);
}

}  // namespace temper
