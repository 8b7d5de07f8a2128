#include "repro/triage/model_remains.h"

#include <algorithm>

#include "absl/strings/match.h"

#include "repro/triage/minimize/graph_copy.h"
#include "repro/triage/minimize/reductions.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

std::string Described(std::string_view name, const TensorType& type) {
  return absl::StrCat("'", name, "' (", type.ToString(), ")");
}

bool HoldsData(const Graph& graph, const Node& node, const Attribute& attribute,
               const ShapeOperands& shapes) {
  const auto integers_are_data = [&](const TensorType& type) {
    return node.op == "Constant" ? !shapes.Contains(graph.NameOf(node.output(0)), type)
                                 : !IsSmallIndexType(type);
  };
  switch (KindOf(attribute)) {
    case AttributeKind::kInt:
      return integers_are_data(TensorType().With(DType::kInt64));
    case AttributeKind::kInts:
      return integers_are_data(
          TensorType::Make(DType::kInt64, {std::ssize(std::get<Dims>(attribute))}).value());
    case AttributeKind::kTensor:
      return integers_are_data(std::get<Tensor>(attribute).type());
    case AttributeKind::kFloat:  // The minimizer replaces numbers by 1.
      return std::get<float>(attribute) != 1;
    case AttributeKind::kString:
    case AttributeKind::kStrings:  // An operator of another domain has a dot in its name.
      return node.op == "Constant" || absl::StrContains(node.op, '.');
    case AttributeKind::kGraph:
      return false;
    default:
      return true;
  }
}

void AddStoredData(const CaseGraph& source, std::vector<std::string>& stored) {
  const ShapeOperands shapes(source.graph);
  for (const auto& [name, data] : source.data) {
    if (!data.is_filled() && !(data.constant && shapes.Contains(name, data.type)))
      stored.push_back(Described(name, data.type));
  }
  ForEachGraph(source.graph, [&](const Graph& graph) {
    for (const Value& value : graph.values) {
      if (value.constant.present() && !shapes.Contains(value.name, value.constant.type()))
        stored.push_back(Described(value.name, value.constant.type()));
    }
    for (const Node& node : graph.nodes) {
      for (const auto& [name, attribute] : node.attributes) {
        if (HoldsData(graph, node, attribute, shapes))
          stored.push_back(absl::StrCat("'", graph.NameOf(node), ".", name, "'"));
      }
    }
  });
}

}  // namespace

std::vector<std::string> StoredData(const Case& c) {
  std::vector<std::string> stored;
  for (const auto& [name, source] : c.graphs) AddStoredData(source, stored);
  c.ForEachStep([&](const Step& step) {
    for (const ByName<CaseTensor>* tensors : {&step.inputs(), &step.expect()}) {
      for (const auto& [name, data] : *tensors) {
        if (data.literal.present() || !data.file.empty())
          stored.push_back(Described(name, data.type));
      }
    }
  });
  if (!c.earlier.empty()) stored.emplace_back("the cases under 'earlier'");
  return stored;
}

absl::StatusOr<ModelRemains> FindModelRemains(const fs::path& path,
                                              const std::set<std::string>& model_names) {
  ABSL_ASSIGN_OR_RETURN(Case c, LoadCase(path));
  ModelRemains remains{StoredData(c)};
  for (const auto& [name, source] : c.graphs) remains.names.merge(NamesIn(source.graph));
  std::set<fs::path> accounted_for = {path.filename()};
  c.EditEachTensor(
      [&](const CaseTensor& tensor) { accounted_for.insert(fs::path(tensor.file).filename()); });
  std::error_code error;
  for (const fs::path& file : fs::directory_iterator(path.parent_path(), error)) {
    if (accounted_for.contains(file.filename()) || !fs::is_regular_file(file, error)) continue;
    if (file.filename().string().starts_with("tensor-") || file.extension() == ".toml") {
      remains.data.push_back(absl::StrCat("the file ", file.filename().string()));
      continue;
    }
    // Reports quote the names that they mention.
    ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
    for (const std::string& name : model_names) {
      if (absl::StrContains(text, absl::StrCat("'", name, "'"))) remains.names.insert(name);
    }
  }
  if (error) return Invalid(path.parent_path().string(), ": ", error.message());
  std::erase_if(remains.names, IsGeneratedName);
  return remains;
}

}  // namespace temper
