#include "runtime/onnx/external_data.h"

#include <fstream>
#include <system_error>

#include "runtime/base/file.h"
#include "runtime/onnx/proto.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

void AddLocation(const onnx::TensorProto& tensor, std::set<std::string>& locations) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") locations.insert(entry.value());
  }
}

void AddLocations(const onnx::SparseTensorProto& tensor, std::set<std::string>& locations) {
  AddLocation(tensor.values(), locations);
  AddLocation(tensor.indices(), locations);
}

void AddLocations(const onnx::GraphProto& graph, std::set<std::string>& locations);

void AddLocations(const onnx::AttributeProto& attribute, std::set<std::string>& locations) {
  AddLocation(attribute.t(), locations);
  AddLocations(attribute.sparse_tensor(), locations);
  if (attribute.has_g()) AddLocations(attribute.g(), locations);
}

void AddLocations(const onnx::NodeProto& node, std::set<std::string>& locations) {
  for (const onnx::AttributeProto& attribute : node.attribute()) AddLocations(attribute, locations);
}

void AddLocations(const onnx::GraphProto& graph, std::set<std::string>& locations) {
  for (const onnx::TensorProto& tensor : graph.initializer()) AddLocation(tensor, locations);
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer())
    AddLocations(tensor, locations);
  for (const onnx::NodeProto& node : graph.node()) AddLocations(node, locations);
}

}  // namespace

std::set<std::string> ExternalDataFiles(const fs::path& model) {
  if (!FileSize(model, kMaxProtobufBytes).ok()) return {};
  absl::StatusOr<std::ifstream> stream = OpenFile(model);
  onnx::ModelProto proto;
  if (!stream.ok() || !proto.ParseFromIstream(&*stream)) return {};
  std::set<std::string> locations, files;
  AddLocations(proto.graph(), locations);
  for (const onnx::FunctionProto& function : proto.functions()) {
    for (const onnx::AttributeProto& value : function.attribute_proto())
      AddLocations(value, locations);
    for (const onnx::NodeProto& node : function.node()) AddLocations(node, locations);
  }
  std::error_code error;
  const fs::path resolved_folder = fs::canonical(model, error).parent_path();
  for (const std::string& location : locations) {
    // The loader too looks beside a link first, and then beside the link's target.
    fs::path file = model.parent_path() / location;
    if (!Exists(file)) file = resolved_folder / location;
    if (Exists(file)) files.insert(file);
  }
  return files;
}

}  // namespace temper
