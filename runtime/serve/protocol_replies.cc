// The replies that inference_protocol.h declares.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "runtime/base/utf8.h"
#include "runtime/serve/inference_protocol.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

using Json = nlohmann::json;

// Names in a model, and so in messages, may hold bytes that are not UTF-8.
std::string JsonText(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Reply JsonReply(int status, std::string text) {
  return {status, {{"content-type", "application/json"}}, std::move(text)};
}

// Writes the shortest text that reads back as `number`.
template <typename Number>
void AppendNumber(Number number, std::string& text) {
  std::array<char, 32> digits;
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void AppendReal(double real, bool is_double, std::string& text) {
  if (!std::isfinite(real)) {
    text += std::isnan(real) ? "\"NaN\"" : real > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  } else if (real == 0) {
    text += std::signbit(real) ? "-0.0" : "0";
  } else {
    is_double ? AppendNumber(real, text) : AppendNumber(static_cast<float>(real), text);
  }
}

// Appends each element, and a comma after it.
absl::Status AppendElements(const Tensor& tensor, std::string& text) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kString) {
    for (const std::string_view element : tensor.strings()) {
      if (!DecodeUtf8(element)) return Invalid("a string is not UTF-8; ask for \"binary_data\"");
      absl::StrAppend(&text, JsonText(element), ",");
    }
  } else if (IsFloat(dtype)) {
    for (const double real : ToDoubles(tensor)) {
      AppendReal(real, dtype == DType::kFloat64, text);
      text += ',';
    }
  } else {
    for (const int64_t integer : ToInt64s(tensor)) {
      if (dtype == DType::kBool) {
        text += integer != 0 ? "true" : "false";
      } else {
        dtype == DType::kUint64 ? AppendNumber(static_cast<uint64_t>(integer), text)
                                : AppendNumber(integer, text);
      }
      text += ',';
    }
  }
  return absl::OkStatus();
}

absl::Status AppendBinary(const Tensor& tensor, std::string& bytes) {
  if (tensor.dtype() != DType::kString) bytes += AsText(tensor.bytes());
  for (const std::string_view element : tensor.strings()) {
    if (element.size() > std::numeric_limits<uint32_t>::max())
      return Invalid("a string has 4 GiB or more");
    const auto length = static_cast<uint32_t>(element.size());
    absl::StrAppend(&bytes, AsText(std::as_bytes(std::span(&length, 1))), element);
  }
  return absl::OkStatus();
}

// Ends a list whose items each have a comma after them.
void CloseList(std::string& text) {
  if (text.back() == ',') text.pop_back();
  text += ']';
}

absl::Status AppendOutput(const InferRequest::Output& output, const Tensor& tensor,
                          std::string& text, std::string& binary) {
  const std::string_view datatype = ProtocolTypeName(tensor.dtype());
  if (datatype.empty() || tensor.kind() != ValueKind::kTensor)
    return Unsupported("it is ", tensor.type().ToString(), ", which the protocol cannot carry");
  absl::StrAppend(&text, R"({"name":)", JsonText(output.name), R"(,"datatype":")", datatype,
                  R"(","shape":)", ToString(tensor.dims()));
  if (output.is_binary) {
    const size_t before = binary.size();
    ABSL_RETURN_IF_ERROR(AppendBinary(tensor, binary));
    absl::StrAppend(&text, R"(,"parameters":{"binary_data_size":)", binary.size() - before, "}");
  } else {
    text += R"(,"data":[)";
    ABSL_RETURN_IF_ERROR(AppendElements(tensor, text));
    CloseList(text);
  }
  text += "},";
  return absl::OkStatus();
}

// The protocol has no way to say that a rank is open, so such a shape is [-1].
Json PortsJson(std::span<const Port> ports) {
  Json list = Json::array();
  for (const Port& port : ports) {
    Json& entry = list.emplace_back(Json{{"name", port.name}, {"shape", Json::array({-1})}});
    if (!port.declared) continue;
    entry["datatype"] = ProtocolTypeName(port.declared->dtype);
    if (!port.declared->dims) continue;
    entry["shape"].clear();
    for (const DeclaredDim& dim : *port.declared->dims)
      entry["shape"].push_back(std::max<int64_t>(dim.size, -1));
  }
  return list;
}

}  // namespace

absl::StatusOr<Reply> EncodeInferReply(std::string_view model, const InferRequest& request,
                                       std::span<const Tensor> tensors) {
  std::string text = absl::StrCat(R"({"model_name":)", JsonText(model), R"(,"model_version":"1",)");
  if (request.id) absl::StrAppend(&text, R"("id":)", JsonText(*request.id), ",");
  text += R"("outputs":[)";
  std::string binary;
  for (size_t i = 0; const InferRequest::Output& output : request.outputs) {
    ABSL_RETURN_IF_ERROR(InContext(AppendOutput(output, tensors[i++], text, binary),
                                   absl::StrCat("output '", output.name, "'")));
  }
  CloseList(text);
  text += '}';
  if (std::ranges::none_of(request.outputs, &InferRequest::Output::is_binary))
    return JsonReply(Reply::kOk, std::move(text));
  return Reply{.headers = {{"content-type", "application/octet-stream"},
                           {kJsonLengthHeader, absl::StrCat(text.size())}},
               .body = std::move(binary.insert(0, text))};
}

Reply ServerMetadataReply(std::string_view version) {
  return JsonReply(Reply::kOk, JsonText({{"name", "temper"},
                                         {"version", version},
                                         {"extensions", Json::array({"binary_tensor_data"})}}));
}

Reply ModelMetadataReply(std::string_view name, std::span<const Port> inputs,
                         std::span<const Port> outputs) {
  return JsonReply(Reply::kOk, JsonText({{"name", name},
                                         {"versions", Json::array({"1"})},
                                         {"platform", "onnx_onnxv1"},
                                         {"inputs", PortsJson(inputs)},
                                         {"outputs", PortsJson(outputs)}}));
}

Reply HealthReply(std::string_view key, bool is_healthy) {
  return JsonReply(is_healthy ? Reply::kOk : Reply::kUnavailable, JsonText({{key, is_healthy}}));
}

Reply ErrorReply(int status, std::string_view message) {
  return JsonReply(status, JsonText({{"error", message}}));
}

}  // namespace temper
