#include "runtime/onnx/function_bodies.h"

#include <onnx/defs/function.h>

#include <utility>

#include "absl/strings/substitute.h"

#include "runtime/base/status.h"

namespace temper {
namespace {

// Makes the body read its input `index` through a Cast to int64.
void WidenInput(onnx::FunctionProto& body, int index) {
  onnx::NodeProto& cast = *body.add_node();
  cast.set_op_type("Cast");
  cast.add_output(body.input(index));
  body.set_input(index, body.input(index) + " as given");
  cast.add_input(body.input(index));
  onnx::AttributeProto& to = *cast.add_attribute();
  to.set_name("to");
  to.set_type(onnx::AttributeProto::INT);
  to.set_i(onnx::TensorProto::INT64);
  for (int i = body.node_size() - 1; i > 0; --i) body.mutable_node()->SwapElements(i, i - 1);
}

// Makes each node of `op` in the body convert its second input to the type of its first.
void ConvertSecondInputs(onnx::FunctionProto& body, std::string_view op) {
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
  nodes.Swap(body.mutable_node());
  for (onnx::NodeProto& node : nodes) {
    if (node.op_type() == op) {
      onnx::NodeProto& cast = *body.add_node();
      cast.set_op_type("CastLike");
      cast.add_input(node.input(1));
      cast.add_input(node.input(0));
      node.set_input(1, node.output(0) + " operand");
      cast.add_output(node.input(1));
    }
    *body.add_node() = std::move(node);
  }
}

void CorrectAttention(const NodeContext& context, onnx::FunctionProto& body) {
  constexpr size_t kValues = 2, kMask = 3;  // Fixed: the inputs' positions in ONNX.
  // The causal mask and the padding mask are always fp32, and are added to the given one.
  if (context.has_input(kMask) &&
      !DTypeSet{DType::kFloat32, DType::kBool}.contains(context.type(kMask).dtype()))
    ConvertSecondInputs(body, "Add");
  // The values may have another type than the weights that they are multiplied with.
  if (context.type(kValues).dtype() != context.type(0).dtype()) ConvertSecondInputs(body, "MatMul");
  // The fourth output has the type of the queries, even if it comes from a softmax in another type.
  for (onnx::NodeProto& node : *body.mutable_node()) {
    if (node.op_type() != "Identity" || node.output(0) != "qk_matmul_output") continue;
    node.set_op_type("CastLike");
    node.add_input(body.input(0));
  }
}

// Lists the homogeneous coordinates (x, y, [z,] 1) of each point, and multiplies them by theta. Of
// n points on an axis, point i lies at (2i + 1) / n - 1, or with aligned corners at 2i / (n - 1)
// - 1. A single aligned point lies at -1, as in ONNX's reference implementation.
absl::Status WriteAffineGrid(const NodeContext& context, onnx::FunctionProto& body) {
  const TensorType& theta = context.type(0);
  const TensorType& size = context.type(1);
  const int64_t axes = theta.rank() == 3 ? theta.dim(1) : 0;
  if (!IsFloat(theta.dtype()) || (axes != 2 && axes != 3) || theta.dim(2) != axes + 1)
    return Invalid("theta is ", theta.ToString(), "; expected floats of shape [N,2,3] or [N,3,4]");
  if (size.dtype() != DType::kInt64 || size.dims() != Dims{axes + 2})
    return Invalid("size is ", size.ToString(), "; expected int64[", axes + 2, "]");
  const DType real = theta.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  std::string text =
      absl::Substitute(R"(
      zero = Constant <value_int = 0> ()
      one = Constant <value_int = 1> ()
      real_one = Cast <to = $0> (one)
      shift = Constant <value_int = $1> ()
      aligned = Sub (one, shift)
      batch_axis = Constant <value_ints = [0]> ()
      batch = Gather (size, batch_axis)
      space_axes = Constant <value_ints = [$2]> ()
      space = Gather (size, space_axes)
      unit = Constant <value_ints = [1]> ()
      column = Concat <axis = 0> (space, unit)
      ones = Expand (real_one, column))",
                       static_cast<int>(real), context.Int("align_corners") == 0 ? 1 : 0,
                       axes == 2 ? "2, 3" : "2, 3, 4");
  std::string coordinates = "ones";
  for (int64_t axis = 0; axis < axes; ++axis) {
    std::string later_axes = "1";
    for (int64_t later = 2; later <= axes - axis; ++later)
      absl::StrAppend(&later_axes, ", ", later);
    absl::SubstituteAndAppend(&text, R"(
      axis$0 = Constant <value_int = $0> ()
      count$0 = Gather (space, axis$0)
      index$0 = Range (zero, count$0, one)
      twice$0 = Add (index$0, index$0)
      steps$0 = Add (twice$0, shift)
      gaps$0 = Sub (count$0, aligned)
      divisor$0 = Max (gaps$0, one)
      centered$0 = Sub (steps$0, divisor$0)
      real_centered$0 = CastLike (centered$0, real_one)
      real_divisor$0 = CastLike (divisor$0, real_one)
      line$0 = Div (real_centered$0, real_divisor$0)
      later_axes$0 = Constant <value_ints = [$1]> ()
      placed$0 = Unsqueeze (line$0, later_axes$0)
      coordinate$0 = Expand (placed$0, column))",
                              axis, later_axes);
    coordinates = absl::StrCat("coordinate", axis, ", ", coordinates);
  }
  absl::SubstituteAndAppend(&text, R"(
      points = Concat <axis = -1> ($0)
      rows = Flatten <axis = -1> (points)
      real_theta = CastLike (theta, real_one)
      matrices = Transpose <perm = [0, 2, 1]> (real_theta)
      moved = MatMul (rows, matrices)
      last = Constant <value_ints = [$1]> ()
      dims = Concat <axis = 0> (batch, space, last)
      real_grid = Reshape <allowzero = 1> (moved, dims)
      grid = CastLike (real_grid, theta))",
                            coordinates, axes);
  body.clear_node();
  onnx::FunctionBuilder(body).Add(text.c_str());
  return absl::OkStatus();
}

}  // namespace

absl::Status CorrectBody(const NodeContext& context, onnx::FunctionProto& body) {
  if (context.node.op == "AffineGrid") return WriteAffineGrid(context, body);
  if (context.node.op == "CenterCropPad" && context.type(1).dtype() == DType::kInt32)
    WidenInput(body, 1);
  if (context.node.op == "Attention") CorrectAttention(context, body);
  return absl::OkStatus();
}

}  // namespace temper
