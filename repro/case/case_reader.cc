#include <utility>

#include "repro/case/case.h"
#include "repro/case/onnx/text_printer.h"
#include "repro/case/settings_reader.h"
#include "repro/case/step_reader.h"
#include "repro/case/tensor_reader.h"
#include "runtime/base/file.h"
#include "runtime/onnx/model.h"

namespace temper {
namespace {

absl::Status ReadGraphs(const TomlValue& root, ByName<CaseGraph>& graphs) {
  const TomlValue* table = root.Find("graphs");
  if (table == nullptr)
    return root.Find("threads") != nullptr ? absl::OkStatus() : root.Error("'graphs' is missing");
  ABSL_ASSIGN_OR_RETURN(const auto entries, table->AsTable());
  if (entries.empty()) return table->Error("expected at least one graph");
  for (const TomlValue& entry : entries) {
    if (entry.key().empty()) return entry.Error("a graph needs a name");
    ABSL_ASSIGN_OR_RETURN(const std::string text, entry.As<std::string>());
    absl::StatusOr<Graph> graph = ParseModelText(text);
    ABSL_RETURN_IF_ERROR(entry.Locate(graph.status()));
    graphs[entry.key()].graph = *std::move(graph);
  }
  return absl::OkStatus();
}

absl::Status ReadDifferentiated(const TomlValue& root, ByName<CaseGraph>& graphs) {
  std::vector<std::string> names;
  ABSL_RETURN_IF_ERROR(root.ReadList("differentiate", names));
  for (const std::string& name : names) {
    if (!graphs.contains(name))
      return root.Find("differentiate")->Error(absl::StrCat("there is no graph '", name, "'"));
    graphs[name].differentiated = true;
  }
  return absl::OkStatus();
}

absl::Status ReadData(std::span<const TomlValue> entries, CaseGraph& graph) {
  const ByName<std::optional<DeclaredType>> inputs = DeclaredTypes(graph.graph.inputs);
  for (const TomlValue& entry : entries) {
    const auto input = inputs.find(entry.key());
    if (input == inputs.end()) return entry.Error("the graph has no such input");
    ABSL_ASSIGN_OR_RETURN(const CaseTensor tensor, ReadCaseTensor(entry, input->second));
    if (!tensor.from.empty()) return entry.Error("'from' belongs in a step");
    if (!input->second->Admits(tensor.type))
      return entry.Error(absl::StrCat("it is ", tensor.type.ToString(), ", but the graph declares ",
                                      input->second->ToString()));
    graph.data[entry.key()] = tensor;
  }
  return absl::OkStatus();
}

absl::Status ReadExact(std::span<const TomlValue> entries, CaseGraph& graph) {
  ExactSlots slots(graph.graph);
  for (const TomlValue& entry : entries) {
    const std::optional<TensorType> type = slots.TypeOf(entry.key());
    if (!type)
      return entry.Error("the graph has no such constant, and no such float or tensor attribute");
    ABSL_ASSIGN_OR_RETURN(const CaseTensor tensor,
                          ReadCaseTensor(entry, DeclaredType::Exactly(*type)));
    if (!tensor.literal.present() || tensor.type != *type)
      return entry.Error(absl::StrCat("expected 'values' or 'hex' for ", type->ToString()));
    slots.Set(entry.key(), tensor.literal);
  }
  return absl::OkStatus();
}

// Reads a table that holds one table per graph.
absl::Status ReadPerGraph(const TomlValue* table, ByName<CaseGraph>& graphs,
                          absl::Status (*read)(std::span<const TomlValue>, CaseGraph&)) {
  if (table == nullptr) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auto per_graph, table->AsTable());
  for (const TomlValue& section : per_graph) {
    const auto graph = graphs.find(section.key());
    if (graph == graphs.end()) return section.Error("there is no such graph");
    ABSL_ASSIGN_OR_RETURN(const auto entries, section.AsTable());
    ABSL_RETURN_IF_ERROR(read(entries, graph->second));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Case> ParseCase(std::string_view text) {
  if (text.size() > kMaxCaseBytes)
    return Invalid("the case has ", text.size(), " bytes; the limit is ", kMaxCaseBytes);
  ABSL_ASSIGN_OR_RETURN(const TomlValue root, TomlValue::Parse(text));
  // The format first: a newer one may well have keys that we do not know.
  int64_t format = kCaseFormat;
  ABSL_RETURN_IF_ERROR(root.Read("format", format));
  if (format != kCaseFormat)
    return root.Find("format")->Error(
        absl::StrCat("this release reads format ", kCaseFormat, ", got ", format));
  ABSL_RETURN_IF_ERROR(root.RequireTable({"format", "title", "valid", "runtime", "faults",
                                          "schedule", "process", "found", "earlier", "graphs",
                                          "differentiate", "data", "exact", "threads"}));
  if (root.Find("format") == nullptr)
    return root.Error(absl::StrCat("'format = ", kCaseFormat, "' is missing"));

  Case c;
  ABSL_RETURN_IF_ERROR(root.Read("title", c.title));
  ABSL_RETURN_IF_ERROR(root.Read("valid", c.valid));
  ABSL_RETURN_IF_ERROR(ReadSettings(root, c));
  ABSL_RETURN_IF_ERROR(root.ReadList("earlier", c.earlier));
  ABSL_RETURN_IF_ERROR(ReadGraphs(root, c.graphs));
  ABSL_RETURN_IF_ERROR(ReadDifferentiated(root, c.graphs));
  ABSL_RETURN_IF_ERROR(ReadPerGraph(root.Find("data"), c.graphs, ReadData));
  ABSL_RETURN_IF_ERROR(ReadPerGraph(root.Find("exact"), c.graphs, ReadExact));
  if (const TomlValue* threads = root.Find("threads")) {
    ABSL_ASSIGN_OR_RETURN(c.threads, ReadThreads(*threads, c.graphs));
  } else {
    Steps& steps = c.threads.emplace_back();
    for (const auto& [name, graph] : c.graphs) steps.push_back({.graph = name});
  }
  c.ForEachStep([&](const Step& step) {
    const bool needs_process =
        step.action == Step::Action::kFork || step.action == Step::Action::kExit;
    if (needs_process && !c.process) c.process.emplace();
  });
  return c;
}

absl::StatusOr<Case> LoadCase(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxCaseBytes));
  ABSL_ASSIGN_OR_RETURN(Case c, InContext(ParseCase(text), path.string()));
  c.EditEachTensor([&](CaseTensor& tensor) {
    if (!tensor.file.empty())
      tensor.file = std::filesystem::absolute(path).parent_path() / tensor.file;
  });
  return c;
}

}  // namespace temper
