#include "repro/oracles/protocol_client.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"

#include "runtime/base/utf8.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

using ClientJson = nlohmann::json;

constexpr const char* kClientLengthHeader = "inference-header-content-length";

std::string ClientTypeName(DType dtype) {
  if (dtype == DType::kString) return "BYTES";
  if (dtype == DType::kBFloat16) return "BF16";
  return IsFloat(dtype) ? absl::StrCat("FP", 8 * SizeOf(dtype))
                        : absl::AsciiStrToUpper(Name(dtype));
}

ClientJson ClientElements(const Tensor& tensor) {
  ClientJson list = ClientJson::array();
  for (const std::string_view text : tensor.strings()) list.push_back(text);
  if (IsFloat(tensor.dtype())) {
    for (const double x : ToDoubles(tensor)) {
      list.push_back(std::isfinite(x) ? ClientJson(x)
                                      : ClientJson(std::isnan(x) ? "NaN"
                                                   : x > 0       ? "Infinity"
                                                                 : "-Infinity"));
    }
    return list;
  }
  for (const int64_t x : ToInt64s(tensor)) {
    list.push_back(tensor.dtype() == DType::kBool     ? ClientJson(x != 0)
                   : tensor.dtype() == DType::kUint64 ? ClientJson(static_cast<uint64_t>(x))
                                                      : ClientJson(x));
  }
  return list;
}

ClientJson NestedByRows(const ClientJson& flat, int64_t rows) {
  ClientJson nested(rows, ClientJson::array());
  for (size_t i = 0; i < flat.size(); ++i) nested[i * rows / flat.size()].push_back(flat[i]);
  return nested;
}

std::string ClientBytes(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) return std::string(AsText(tensor.bytes()));
  std::string bytes;
  for (const std::string_view text : tensor.strings()) {
    for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(text.size() >> shift);
    bytes += text;
  }
  return bytes;
}

struct ClientDraft {
  ClientJson json;
  std::string binary;

  ClientMessage Finish() const {
    const std::string text = json.dump();
    if (binary.empty()) return {{}, text};
    return {{{kClientLengthHeader, absl::StrCat(text.size())}}, text + binary};
  }
};

ClientDraft DraftClientRequest(const ClientRequest& request, Random& random) {
  ClientDraft draft{{{"id", request.id}, {"inputs", ClientJson::array()}}};
  for (const auto& [name, tensor] : request.inputs) {
    ClientJson& input = draft.json["inputs"].emplace_back(ClientJson{
        {"name", name}, {"datatype", ClientTypeName(tensor.dtype())}, {"shape", tensor.dims()}});
    const bool is_text = std::ranges::all_of(
        tensor.strings(), [](auto text) { return DecodeUtf8(text).has_value(); });
    if (!is_text || random.OneIn(2)) {
      const std::string bytes = ClientBytes(tensor);
      input["parameters"]["binary_data_size"] = bytes.size();
      draft.binary += bytes;
    } else {
      const bool nests = tensor.type().rank() > 1 && random.OneIn(2);
      input["data"] =
          nests ? NestedByRows(ClientElements(tensor), tensor.dims()[0]) : ClientElements(tensor);
    }
  }
  if (random.OneIn(2)) draft.json["parameters"]["binary_data_output"] = random.OneIn(2);
  if (request.timeout_microseconds > 0)
    draft.json["parameters"]["timeout"] = request.timeout_microseconds;
  for (const std::string& name : request.outputs) {
    ClientJson& output = draft.json["outputs"].emplace_back(ClientJson{{"name", name}});
    if (random.OneIn(2)) output["parameters"]["binary_data"] = random.OneIn(2);
  }
  return draft;
}

absl::StatusOr<Tensor> ReadClientStrings(const TensorType& type, std::string_view bytes) {
  std::vector<std::string_view> texts;
  for (uint32_t length = 0; bytes.size() >= 4; bytes.remove_prefix(4 + texts.back().size())) {
    std::memcpy(&length, bytes.data(), 4);
    texts.push_back(bytes.substr(4, length));
  }
  return Tensor::FromStrings(type.dims(), texts);
}

absl::StatusOr<Tensor> ReadClientElements(const TensorType& type, const ClientJson& data) {
  if (std::ssize(data) != type.elements()) return Invalid("it has ", data.size(), " elements");
  if (type.dtype() == DType::kString) {
    const auto texts = data.get<std::vector<std::string>>();
    return Tensor::FromStrings(type.dims(),
                               std::vector<std::string_view>(texts.begin(), texts.end()));
  }
  std::vector<double> reals;
  std::vector<uint64_t> integers;
  for (const ClientJson& x : data) {
    if (!IsFloat(type.dtype())) {
      integers.push_back(type.dtype() == DType::kBool ? uint64_t{x.get<bool>()}
                                                      : x.get<uint64_t>());
    } else {
      reals.push_back(x.is_string() ? std::stod(x.get<std::string>()) : x.get<double>());
    }
  }
  if (IsFloat(type.dtype())) return FromDoubles(type, reals);
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type));
  Narrow<uint64_t>(integers, type.dtype(), tensor.mutable_bytes().data());
  return tensor;
}

absl::StatusOr<Tensor> ReadClientOutput(const ClientJson& output, std::string_view& binary) {
  const auto* const known =
      std::ranges::find(kAllDTypes, output.at("datatype").get<std::string>(), ClientTypeName);
  ABSL_ASSIGN_OR_RETURN(const TensorType type,
                        TensorType::Make(known != kAllDTypes.end() ? *known : DType::kString,
                                         output.at("shape").get<Dims>()));
  if (output.contains("data")) return ReadClientElements(type, output["data"]);
  const std::string_view bytes =
      binary.substr(0, output.at("parameters").at("binary_data_size").get<size_t>());
  binary.remove_prefix(bytes.size());
  if (type.dtype() == DType::kString) return ReadClientStrings(type, bytes);
  return Tensor::FromBytes(type, std::as_bytes(std::span(bytes)));
}

}  // namespace

ClientMessage WriteClientRequest(const ClientRequest& request, Random& random) {
  return DraftClientRequest(request, random).Finish();
}

ClientMessage WriteBadClientRequest(const ClientRequest& request, Random& random) {
  ClientDraft draft = DraftClientRequest(request, random);
  ClientJson& inputs = draft.json["inputs"];
  ClientJson& input = inputs[random.Index(inputs.size())];
  switch (random.Index(9)) {
    case 0:
      input["name"] = "no such input";
      break;
    case 1:
      input["datatype"] = input["datatype"] == "INT8" ? "UINT8" : random.OneOf({"INT8", "FP8", ""});
      break;
    case 2:
      input["shape"].push_back(random.OneOf<int64_t>({-1, int64_t{1} << 50}));
      break;
    case 3:
      input.contains("data") ? input["data"].push_back(0) : void(draft.binary += "?");
      break;
    case 4:
      input.erase(random.OneOf({"name", "shape", "datatype"}));
      break;
    case 5:
      inputs.push_back(ClientJson(input));
      break;
    case 6:
      inputs.erase(0);
      break;
    case 7:
      draft.json["outputs"].push_back({{"name", "no such output"}});
      break;
    default:
      ClientMessage message = draft.Finish();
      message.body.resize(random.Index(message.body.size()));
      return message;
  }
  return draft.Finish();
}

absl::StatusOr<TensorMap> ReadClientReply(const Reply& reply, const std::string& id) {
  try {
    const std::string length(HeaderOf(reply.headers, kClientLengthHeader));
    std::string_view binary = std::string_view(reply.body)
                                  .substr(length.empty() ? reply.body.size() : std::stoul(length));
    const ClientJson json =
        ClientJson::parse(reply.body.substr(0, reply.body.size() - binary.size()));
    if (json.at("id") != id) return Invalid("it has the id ", json["id"].dump());
    TensorMap outputs;
    for (const ClientJson& output : json.at("outputs")) {
      ABSL_ASSIGN_OR_RETURN(outputs[output.at("name").get<std::string>()],
                            ReadClientOutput(output, binary));
    }
    if (!binary.empty()) return Invalid(binary.size(), " bytes belong to no output");
    return outputs;
  } catch (const std::exception& error) {
    return Invalid(error.what());
  }
}

bool IsErrorBody(const std::string& body) {
  const ClientJson json = ClientJson::parse(body, nullptr, /*allow_exceptions=*/false);
  return json.is_object() && json.contains("error") && json["error"].is_string();
}

}  // namespace temper
