#pragma once

#include <filesystem>
#include <limits>
#include <string>
#include <string_view>

#include "runtime/graph/graph.h"

// Reads and writes ONNX models. A loader checks the format; compiling checks the graph. An input
// that has an initializer is one of the graph's optional inputs.
namespace temper {

class Registry;

struct WeightOptions {
  std::filesystem::path folder;    // Where external data lies. Without one it is refused.
  Allocator* allocator = nullptr;  // A runtime's, to count the weights in its budget.
  // If a model is refused for its types, the error also lists the operators that this lacks.
  const Registry* registry = nullptr;
  // Where the model's file lies once links are followed. External data may lie there too.
  std::filesystem::path resolved_folder;
};

// Whether a file of this name holds ONNX's text syntax: *.onnxtxt, *.onnxtext or *.txt.
bool IsTextModelPath(const std::filesystem::path& path);

// Reads text or a protobuf, as the name says. External data must lie inside the folder of `path`,
// or of the file that it links to. Errors name the file.
absl::StatusOr<Graph> LoadModel(const std::filesystem::path& path, Allocator* allocator = nullptr,
                                const Registry* registry = nullptr);

absl::StatusOr<Graph> ParseModel(std::string_view bytes, const WeightOptions& weights = {});
absl::StatusOr<Graph> ParseModelText(std::string_view text, const WeightOptions& weights = {});

// The graph as a protobuf, with its weights and metadata inside. Nodes are sorted and clashing
// names changed as ONNX requires, but ports keep theirs. A model above 2 GiB is an error.
absl::StatusOr<std::string> SerializeModel(const Graph& graph);

struct SaveOptions {
  // A larger model gets external data. So does any that one protobuf cannot hold.
  size_t max_model_bytes = std::numeric_limits<size_t>::max();
};

// Writes the same to a file. The weights of a model that is too large go first, into a new file
// "<the model's name>.<random digits>.data" beside it. So at any moment `path` is the old model or
// the new one, each with its own data. The old model's data stays, since a copy of it may need
// that.
absl::Status SaveModel(const Graph& graph, const std::filesystem::path& path,
                       const SaveOptions& options = {});

}  // namespace temper
