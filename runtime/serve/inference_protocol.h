#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/network.h"
#include "runtime/graph/graph.h"

// The messages of the Open Inference Protocol over HTTP, with its extension for binary tensors.
namespace temper {

// The header that gives the length of the JSON with which a binary body begins.
inline constexpr const char* kJsonLengthHeader = "inference-header-content-length";

// Returns a name such as "FP32", or "" for a type that the protocol lacks.
std::string_view ProtocolTypeName(DType dtype);

struct InferRequest {
  struct Output {
    std::string name;
    bool is_binary;
  };

  std::optional<std::string> id;
  TensorMap inputs;
  std::vector<Output> outputs;  // Empty means all.
  bool binary_outputs = false;  // Whether all are then binary.
  // The parameter "timeout", which counts microseconds.
  absl::Duration timeout = absl::InfiniteDuration();
};

// `json_length` is the value of kJsonLengthHeader, or empty. Anything that is malformed, or that
// asks for a feature which the server lacks, is InvalidArgument. Time and memory are linear in the
// body's size.
absl::StatusOr<InferRequest> DecodeInferRequest(std::string_view body,
                                                std::string_view json_length);

// `tensors` has one for each of `request.outputs`. In JSON, numbers that are not finite are the
// texts "NaN", "Infinity" and "-Infinity", and a string must be UTF-8.
absl::StatusOr<Reply> EncodeInferReply(std::string_view model, const InferRequest& request,
                                       std::span<const Tensor> tensors);

Reply ServerMetadataReply(std::string_view version);
Reply ModelMetadataReply(std::string_view name, std::span<const Port> inputs,
                         std::span<const Port> outputs);
// Returns {"`key`": true} or false, with the status of a server that is or is not available.
Reply HealthReply(std::string_view key, bool is_healthy);
Reply ErrorReply(int status, std::string_view message);

}  // namespace temper
