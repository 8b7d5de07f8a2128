#include "repro/case/onnx/corrected_schemas.h"

#include <onnx/defs/tensor_proto_util.h>

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace temper {
namespace {

// Runs after ONNX's own inference, on each output that has a shape.
using Correction = void (*)(onnx::InferenceContext&, onnx::TensorShapeProto& output);

// ONNX's specification gives the output the size in `output_shape`, or with SAME padding the
// input's size times the stride.
void CorrectConvTranspose(onnx::InferenceContext& node, onnx::TensorShapeProto& output) {
  const onnx::TensorShapeProto& input = onnx::getInputShape(node, 0);
  std::vector<int64_t> stated, strides;
  if (onnx::getRepeatedAttribute(node, "output_shape", stated)) {
    for (int axis = output.dim_size(); axis >= 2 && axis < 2 + std::ssize(stated); ++axis)
      output.add_dim()->set_dim_value(stated[axis - 2]);
  } else if (onnx::getAttribute(node, "auto_pad", "").starts_with("SAME")) {
    onnx::getRepeatedAttribute(node, "strides", strides);
    strides.resize(output.dim_size(), 1);
    for (int axis = 2; axis < std::min(input.dim_size(), output.dim_size()); ++axis)
      *output.mutable_dim(axis) = input.dim(axis) * strides[axis - 2];
  }
}

// With SAME padding, ONNX's specification gives the input's size over the stride, rounded up. That
// is 0 for an empty axis.
void CorrectWindow(onnx::InferenceContext& node, onnx::TensorShapeProto& output) {
  if (!onnx::getAttribute(node, "auto_pad", "").starts_with("SAME")) return;
  const onnx::TensorShapeProto& input = onnx::getInputShape(node, 0);
  for (int axis = 2; axis < std::min(input.dim_size(), output.dim_size()); ++axis) {
    if (input.dim(axis).has_dim_value() && input.dim(axis).dim_value() == 0)
      output.mutable_dim(axis)->set_dim_value(0);
  }
}

// ONNX's specification names no precision for a length times its scale. Its inference takes double,
// but exporters declare the shapes that fp32 gives, and ONNX Runtime computes those.
void CorrectScaledLengths(onnx::InferenceContext& node, onnx::TensorShapeProto& output) {
  const size_t last = std::min<size_t>(node.getNumInputs() - 1, 2);
  std::vector<float> scales;
  if (last > 0 && node.getInputData(last) != nullptr)
    scales = onnx::ParseData<float>(node.getInputData(last));
  onnx::getRepeatedAttribute(node, "scales", scales);
  const onnx::TensorShapeProto& input = onnx::getInputShape(node, 0);
  std::vector<int64_t> axes;
  const bool has_axes = onnx::getRepeatedAttribute(node, "axes", axes);
  for (int i = 0; i < std::ssize(scales) && (!has_axes || i < std::ssize(axes)); ++i) {
    const auto axis =
        static_cast<int>(has_axes ? (axes[i] + input.dim_size()) % input.dim_size() : i);
    if (axis >= output.dim_size() || !output.dim(axis).has_dim_value()) continue;
    const float length = static_cast<float>(input.dim(axis).dim_value()) * scales[i];
    if (length >= 0 && length < 0x1p23F)
      output.mutable_dim(axis)->set_dim_value(static_cast<int64_t>(length));
  }
}

// With a kept aspect ratio, ONNX's specification rounds a halfway length up. Its inference rounds
// the scale to fp32 first, and divides by the length of an empty axis.
void CorrectResize(onnx::InferenceContext& node, onnx::TensorShapeProto& output) {
  CorrectScaledLengths(node, output);
  const std::string policy = onnx::getAttribute(node, "keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch" || node.getNumInputs() < 4 || node.getInputData(3) == nullptr) return;
  const onnx::TensorShapeProto& input = onnx::getInputShape(node, 0);
  const std::vector<int64_t> sizes = onnx::ParseData<int64_t>(node.getInputData(3));
  std::vector<int64_t> axes;
  if (!onnx::getRepeatedAttribute(node, "axes", axes)) {
    for (int axis = 0; axis < input.dim_size(); ++axis) axes.push_back(axis);
  }
  if (axes.size() != sizes.size()) return;
  std::vector<double> extents, scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i] += axes[i] < 0 ? input.dim_size() : 0;
    extents.push_back(static_cast<double>(input.dim(static_cast<int>(axes[i])).dim_value()));
    if (!input.dim(static_cast<int>(axes[i])).has_dim_value() || sizes[i] < 0) return;
    const double never_leads = policy == "not_larger" ? INFINITY : -1;
    scales.push_back(extents[i] == 0 ? never_leads : static_cast<double>(sizes[i]) / extents[i]);
  }
  const size_t leading = (policy == "not_larger" ? std::ranges::min_element(scales)
                                                 : std::ranges::max_element(scales)) -
                         scales.begin();
  for (size_t i = 0; i < axes.size(); ++i) {
    output.mutable_dim(static_cast<int>(axes[i]))
        ->set_dim_value(extents[i] == 0
                            ? 0
                            : std::llround(extents[i] * static_cast<double>(sizes[leading]) /
                                           extents[leading]));
  }
}

// Returns the axis that the letter at this position of an Einsum term stands for.
int AxisOf(std::string_view term, size_t position, const onnx::TensorShapeProto& shape) {
  return term.find("...") < position ? shape.dim_size() - static_cast<int>(term.size() - position)
                                     : static_cast<int>(position);
}

// A letter whose size is 1 in its first operand takes its size from a later operand, as in ONNX's
// reference implementation.
void CorrectEinsum(onnx::InferenceContext& node, onnx::TensorShapeProto& output) {
  const std::string equation =
      absl::StrReplaceAll(onnx::getAttribute(node, "equation", ""), {{" ", ""}});
  const std::pair<std::string_view, std::string_view> sides = absl::StrSplit(equation, "->");
  for (size_t index = 0; const std::string_view term : absl::StrSplit(sides.first, ',')) {
    const onnx::TensorShapeProto& input = onnx::getInputShape(node, index++);
    for (size_t position = 0; position < term.size(); ++position) {
      const size_t kept = sides.second.find(term[position]);
      if (term[position] == '.' || kept == std::string_view::npos) continue;
      const int from = AxisOf(term, position, input), to = AxisOf(sides.second, kept, output);
      if (from >= 0 && from < input.dim_size() && to >= 0 && to < output.dim_size() &&
          output.dim(to).dim_value() == 1)
        *output.mutable_dim(to) = input.dim(from);
    }
  }
}

// Adds the sizes along the axis in 64 bits, where ONNX's inference adds them in 32.
void CorrectConcat(onnx::InferenceContext& node, onnx::TensorShapeProto& output) {
  int64_t axis = onnx::getAttribute(node, "axis", int64_t{1}), total = 0;
  if (axis < 0) axis += output.dim_size();
  if (axis < 0 || axis >= output.dim_size() || !output.dim(axis).has_dim_value()) return;
  for (size_t input = 0; input < node.getNumInputs(); ++input)
    total += onnx::getInputShape(node, input).dim(axis).dim_value();
  output.mutable_dim(axis)->set_dim_value(total);
}

// STFT is one-sided by default, which its inference overlooks.
void CorrectStft(onnx::InferenceContext& node, onnx::TensorShapeProto& output) {
  if (node.getAttribute("onesided") == nullptr && output.dim_size() == 4)
    output.mutable_dim(2)->set_dim_value(output.dim(2).dim_value() / 2 + 1);
}

// Returns null for an operator whose inference is right.
Correction CorrectionFor(std::string_view op) {
  if (op == "ConvTranspose") return CorrectConvTranspose;
  if (op == "Concat") return CorrectConcat;
  if (op == "Resize") return CorrectResize;
  if (op == "Upsample") return CorrectScaledLengths;
  if (op == "Einsum") return CorrectEinsum;
  if (op == "STFT") return CorrectStft;
  if (op == "Conv" || op == "ConvInteger" || op == "QLinearConv" || op == "MaxPool" ||
      op == "AveragePool" || op == "LpPool")
    return CorrectWindow;
  return nullptr;
}

bool LacksARequiredType(const onnx::OpSchema& schema, const onnx::InferenceContext& node) {
  for (size_t input = 0; input < node.getNumInputs(); ++input) {
    const auto& formal = schema.inputs()[std::min(input, schema.inputs().size() - 1)];
    if (formal.GetOption() != onnx::OpSchema::Optional && node.getInputType(input) == nullptr)
      return true;
  }
  return false;
}

}  // namespace

const onnx::OpSchema* CorrectedSchemas::GetSchema(const std::string& op, int opset,
                                                  const std::string& domain) const {
  // Before opset 22, a pool's inference counts a last window to which ONNX's specification gives no
  // value.
  const bool has_ceil_mode =
      ((op == "MaxPool" || op == "AveragePool") && opset >= 10) || (op == "LpPool" && opset >= 18);
  const onnx::OpSchema* schema =
      onnx::OpSchemaRegistry::Schema(op, has_ceil_mode ? std::max(opset, 22) : opset, domain);
  const Correction correct = CorrectionFor(op);
  if (schema == nullptr || (correct == nullptr && !has_untyped_values_) ||
      !schema->has_type_and_shape_inference_function())
    return schema;

  const auto [entry, is_new] = corrected_.try_emplace(schema, *schema);
  if (is_new) {
    entry->second.TypeAndShapeInferenceFunction([schema, correct](onnx::InferenceContext& node) {
      if (LacksARequiredType(*schema, node)) return;
      schema->GetTypeAndShapeInferenceFunction()(node);
      for (size_t output = 0; correct != nullptr && output < node.getNumOutputs(); ++output) {
        if (node.getOutputType(output)->tensor_type().has_shape())
          correct(node, *onnx::getOutputShape(node, output));
      }
    });
  }
  return &entry->second;
}

}  // namespace temper
