#pragma once

#include <memory>

#include "runtime/onnx/proto.h"

// Carries what a model says beside its computation from the loader to the writer. What is said of a
// node or a value goes by the value's name, and so outlasts any edit that keeps the name.
namespace temper {

// A graph's metadata does not cover its subgraphs. A model's covers its main graph.
std::shared_ptr<const Metadata> ReadMetadata(const onnx::GraphProto& graph);
std::shared_ptr<const Metadata> ReadMetadata(const onnx::ModelProto& model);

// Both add to a message that is otherwise complete. The second adds only the model's own fields.
void WriteMetadata(const Metadata& metadata, onnx::GraphProto& graph);
void WriteMetadata(const Metadata& metadata, onnx::ModelProto& model);

}  // namespace temper
