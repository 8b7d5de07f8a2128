#pragma once

#include <memory>

#include "runtime/onnx/proto.h"

// Carries a model's metadata, such as its producer and doc strings, from the loader to the writer.
// The metadata of a value is stored under its name, and that of a node under the name of its first
// output. So it survives any edit of the graph that keeps those names.
namespace temper {

// A graph's metadata leaves out that of its subgraphs. A model's includes that of its main graph.
std::shared_ptr<const Metadata> ReadMetadata(const onnx::GraphProto& graph);
std::shared_ptr<const Metadata> ReadMetadata(const onnx::ModelProto& model);

// Add the metadata to a message that is otherwise complete. The overload for a model adds only the
// model's own fields, not those of its graph.
void WriteMetadata(const Metadata& metadata, onnx::GraphProto& graph);
void WriteMetadata(const Metadata& metadata, onnx::ModelProto& model);

}  // namespace temper
