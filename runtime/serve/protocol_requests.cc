// DecodeInferRequest and ProtocolTypeName, which inference_protocol.h declares.

#include <algorithm>
#include <array>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/numbers.h"

#include "runtime/serve/inference_protocol.h"
#include "runtime/serve/request_json.h"

namespace temper {
namespace {

using Json = nlohmann::json;

constexpr auto kProtocolTypes =
    std::to_array<std::pair<DType, std::string_view>>({{DType::kBool, "BOOL"},
                                                       {DType::kUint8, "UINT8"},
                                                       {DType::kUint16, "UINT16"},
                                                       {DType::kUint32, "UINT32"},
                                                       {DType::kUint64, "UINT64"},
                                                       {DType::kInt8, "INT8"},
                                                       {DType::kInt16, "INT16"},
                                                       {DType::kInt32, "INT32"},
                                                       {DType::kInt64, "INT64"},
                                                       {DType::kFloat16, "FP16"},
                                                       {DType::kFloat32, "FP32"},
                                                       {DType::kFloat64, "FP64"},
                                                       {DType::kBFloat16, "BF16"},
                                                       {DType::kString, "BYTES"}});

// Returns null if `object` is no object, or lacks the key.
const Json& MemberOf(const Json& object, const char* key) {
  static const Json missing;
  const auto found = object.find(key);
  return found != object.end() ? *found : missing;
}

const Json& ParameterOf(const Json& object, const char* key) {
  return MemberOf(MemberOf(object, "parameters"), key);
}

// A client that asks for one of these would misread an answer that ignores it.
absl::Status RefuseMissingFeatures(const Json& object) {
  for (const char* const key : {"classification", "shared_memory_region", "sequence_id"}) {
    if (const Json& value = ParameterOf(object, key); !value.is_null() && value != 0)
      return Invalid("the server does not support the parameter '", key, "'");
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorType> TypeOfInput(const Json& input) {
  const Json &datatype = MemberOf(input, "datatype"), &shape = MemberOf(input, "shape");
  const auto* const known = std::ranges::find_if(
      kProtocolTypes, [&](const auto& entry) { return datatype == std::string(entry.second); });
  if (known == kProtocolTypes.end()) return Invalid("expected a \"datatype\" such as \"FP32\"");
  const auto is_size = [](const Json& size) {
    return size.is_number_unsigned() && size.get<uint64_t>() <= INT64_MAX;
  };
  if (!shape.is_array() || !std::all_of(shape.begin(), shape.end(), is_size))
    return Invalid("expected a \"shape\" with whole numbers from 0 on");
  return TensorType::Make(known->first, shape.get<Dims>());
}

// Each string has its length in four bytes before it.
absl::StatusOr<Tensor> StringsFromBinary(const TensorType& type, std::string_view bytes) {
  std::vector<std::string_view> strings;
  while (!bytes.empty()) {
    uint32_t length = 0;
    std::memcpy(&length, bytes.data(), std::min(sizeof(length), bytes.size()));
    if (bytes.size() < sizeof(length) + length) return Invalid("its last string is cut off");
    strings.push_back(bytes.substr(sizeof(length), length));
    bytes.remove_prefix(sizeof(length) + length);
  }
  if (std::ssize(strings) != type.elements())
    return Invalid("it has ", strings.size(), " strings; its shape needs ", type.elements());
  return Tensor::FromStrings(type.dims(), strings);
}

// `elements` is null if the input has no "data". Binary data is taken from the start of `binary`.
absl::StatusOr<Tensor> DecodeInput(const Json& input, const JsonElements* elements,
                                   std::string_view& binary) {
  ABSL_RETURN_IF_ERROR(RefuseMissingFeatures(input));
  ABSL_ASSIGN_OR_RETURN(const TensorType type, TypeOfInput(input));
  const Json& size = ParameterOf(input, "binary_data_size");
  if (size.is_null() == (elements == nullptr))
    return Invalid("expected either \"data\" or the parameter \"binary_data_size\"");
  if (elements != nullptr) return elements->ToTensor(type);
  if (!size.is_number_unsigned() || size.get<uint64_t>() > binary.size())
    return Invalid("its \"binary_data_size\" is not within the ", binary.size(),
                   " bytes that are left");
  const std::string_view bytes = binary.substr(0, size.get<uint64_t>());
  binary.remove_prefix(bytes.size());
  if (type.dtype() == DType::kString) return StringsFromBinary(type, bytes);
  if (bytes.size() != type.bytes())
    return Invalid("it has ", bytes.size(), " bytes; ", type.ToString(), " needs ", type.bytes());
  return Tensor::FromBytes(type, std::as_bytes(std::span(bytes)));
}

absl::Status DecodeInputs(const RequestJson& json, std::string_view binary, TensorMap& inputs) {
  const Json& listed = MemberOf(json.document, "inputs");
  if (!listed.is_array()) return Invalid("expected an object with a list \"inputs\"");
  for (const Json& input : listed) {
    if (!MemberOf(input, "name").is_string()) return Invalid("expected a \"name\" for each input");
    const auto name = input["name"].get<std::string>();
    if (inputs.contains(name)) return Invalid("input '", name, "' is given twice");
    ABSL_ASSIGN_OR_RETURN(inputs[name],
                          InContext(DecodeInput(input, json.ElementsOf(input), binary),
                                    absl::StrCat("input '", name, "'")));
  }
  return binary.empty() ? absl::OkStatus() : Invalid(binary.size(), " bytes belong to no input");
}

absl::Status DecodeOutputs(const Json& listed, InferRequest& request) {
  if (!listed.is_null() && !listed.is_array()) return Invalid("expected a list of \"outputs\"");
  for (const Json& output : listed) {
    if (!MemberOf(output, "name").is_string())
      return Invalid("expected a \"name\" for each output");
    ABSL_RETURN_IF_ERROR(RefuseMissingFeatures(output));
    const Json& is_binary = ParameterOf(output, "binary_data");
    request.outputs.push_back({output["name"].get<std::string>(),
                               is_binary.is_null() ? request.binary_outputs : is_binary == true});
  }
  return absl::OkStatus();
}

}  // namespace

std::string_view ProtocolTypeName(DType dtype) {
  const auto* const known =
      std::ranges::find(kProtocolTypes, dtype, &std::pair<DType, std::string_view>::first);
  return known != kProtocolTypes.end() ? known->second : "";
}

absl::StatusOr<InferRequest> DecodeInferRequest(std::string_view body,
                                                std::string_view json_length) {
  size_t length = body.size();
  if (!json_length.empty() && (!absl::SimpleAtoi(json_length, &length) || length > body.size()))
    return Invalid("Inference-Header-Content-Length is not within the body's ", body.size(),
                   " bytes");
  ABSL_ASSIGN_OR_RETURN(const RequestJson json, ParseRequestJson(body.substr(0, length)));
  ABSL_RETURN_IF_ERROR(RefuseMissingFeatures(json.document));
  InferRequest request{.binary_outputs = ParameterOf(json.document, "binary_data_output") == true};
  const Json &id = MemberOf(json.document, "id"), &timeout = ParameterOf(json.document, "timeout");
  if (!id.is_null() && !id.is_string()) return Invalid("expected a text as the \"id\"");
  if (id.is_string()) request.id = id.get<std::string>();
  if (!timeout.is_null() && !timeout.is_number_unsigned())
    return Invalid("expected whole microseconds as the \"timeout\"");
  // As for Triton, 0 means no limit.
  if (timeout.is_number() && timeout != 0)
    request.timeout = absl::Microseconds(timeout.get<double>());
  ABSL_RETURN_IF_ERROR(DecodeInputs(json, body.substr(length), request.inputs));
  ABSL_RETURN_IF_ERROR(DecodeOutputs(MemberOf(json.document, "outputs"), request));
  return request;
}

}  // namespace temper
