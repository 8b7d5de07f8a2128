#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/graph/graph.h"

// Reads and writes ONNX models. A loader checks the format; compiling checks the graph. An input
// that has an initializer is a constant.
namespace temper {

// A file named *.onnxtxt, *.onnxtext or *.txt holds ONNX's text syntax, any other a protobuf.
// External data must lie inside the file's folder. Errors name the file.
absl::StatusOr<Graph> LoadModel(const std::filesystem::path& path);

// With no `folder`, external data is refused.
absl::StatusOr<Graph> ParseModel(std::string_view bytes, const std::filesystem::path& folder = {});
absl::StatusOr<Graph> ParseModelText(std::string_view text,
                                     const std::filesystem::path& folder = {});

// The graph as a protobuf, with its weights inside.
absl::StatusOr<std::string> SerializeModel(const Graph& graph);

}  // namespace temper
