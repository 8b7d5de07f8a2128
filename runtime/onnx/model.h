#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>

#include "runtime/base/status.h"
#include "runtime/graph/graph.h"

// Reads and writes ONNX models.
//
//   ABSL_ASSIGN_OR_RETURN(Graph graph, LoadModel("resnet50.onnx"));
//   graph.outputs.resize(1);
//   ABSL_RETURN_IF_ERROR(SaveModel(graph, "first_output_only.onnx"));
//
// Loading checks the file's format, and Session::Compile checks the graph. So a model may load and
// still be refused later, for an unknown operator or for shapes that do not fit.
//
// Any thread may call these functions, and several at once. A returned graph owns its weights. It
// refers neither to the file nor to the arguments of the call.
namespace temper {

class Allocator;
class Registry;

// Loads the model in the file `path`: ONNX's text syntax if IsTextModelPath says so, or else a
// binary protobuf. The model's own functions are inlined, sparse tensors become dense, and an input
// that has an initializer goes into `Graph::optional_inputs`. External data must lie inside the
// folder of `path`, or inside that of the file to which `path` links.
//
// `allocator` and `registry` may be null, and are as in WeightOptions.
//
// Every error names the file. One about a node's attribute has that node in its ErrorDetails.
//   InvalidArgument    A file is missing, unreadable, damaged, or beyond a limit in limits.h.
//   Unimplemented      The model needs types that Temper lacks. The message lists them all.
//   ResourceExhausted  The weights do not fit into the allocator's budget, or there is no allocator
//                      and the sparse tensors would take more than 2 GiB.
absl::StatusOr<Graph> LoadModel(const std::filesystem::path& path, Allocator* allocator = nullptr,
                                const Registry* registry = nullptr);

// Whether LoadModel takes `path` for text: it ends in .onnxtxt, .onnxtext or .txt, in either case.
bool IsTextModelPath(const std::filesystem::path& path);

// Where a model that is parsed from memory finds its weights, and where it puts them.
struct WeightOptions {
  // The folder inside which external data must lie. If it is empty, external data is refused.
  std::filesystem::path folder;
  // A runtime's allocator, so that the weights count in its memory budget. Null means the heap.
  Allocator* allocator = nullptr;
  // If it is set and the model is refused as Unimplemented, the message also lists the model's
  // operators that this registry lacks.
  const Registry* registry = nullptr;
  // A second folder that may hold external data. LoadModel gives the one in which the model's file
  // lies once links are followed.
  std::filesystem::path resolved_folder;
};

// Parse a binary protobuf, or ONNX's text syntax in UTF-8. They fail as LoadModel does.
absl::StatusOr<Graph> ParseModel(std::string_view bytes, const WeightOptions& weights = {});
absl::StatusOr<Graph> ParseModelText(std::string_view text, const WeightOptions& weights = {});

// Returns `graph` as a binary protobuf that holds its weights and its metadata. As ONNX requires,
// the nodes are sorted and values whose names clash are renamed. Inputs and outputs keep their
// names. Operators and their attributes are written as they are, without a check.
//
// Fails with InvalidArgument if a node, input or output refers to a value that the graph does not
// have, if two different inputs or outputs share a name, or if the result would exceed 2 GiB.
absl::StatusOr<std::string> SerializeModel(const Graph& graph);

struct SaveOptions {
  // A model that would be larger keeps its weights as external data. So does any above 2 GiB.
  size_t max_model_bytes = std::numeric_limits<size_t>::max();
  // Smaller tensors stay inside such a model, because other tools read shapes and axes without the
  // data file.
  size_t min_external_bytes = 1024;
};

// Writes what SerializeModel returns to the file `path`, and makes the missing folders above it.
// Whatever fails, and whenever the power does, `path` is the whole old model or the whole new one.
//
// External data is written first, into a new file "<the model's name>.<random digits>.data" beside
// the model. The old model's data file is never removed, since a copy of that model may need it.
//
//   InvalidArgument  As for SerializeModel; or `path` names a text model, or cannot be written.
//   Unavailable      The disk is full or has failed.
absl::Status SaveModel(const Graph& graph, const std::filesystem::path& path,
                       const SaveOptions& options = {});

}  // namespace temper
