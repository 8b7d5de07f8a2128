#include <utility>

#include "repro/case/case.h"
#include "repro/case/step_reader.h"
#include "repro/case/tensor_reader.h"
#include "runtime/base/file.h"
#include "runtime/onnx/model.h"
#include "runtime/onnx/text_printer.h"

namespace temper {
namespace {

absl::Status ReadRuntime(const TomlValue& table, CaseRuntime& runtime) {
  ABSL_RETURN_IF_ERROR(
      table.RequireTable({"threads", "kernels", "guard", "memory_limit", "engine", "device"}));
  ABSL_RETURN_IF_ERROR(table.Read("threads", runtime.threads));
  ABSL_RETURN_IF_ERROR(table.Read("memory_limit", runtime.memory_limit));
  ABSL_RETURN_IF_ERROR(table.ReadChoice("kernels", CaseRuntime::kKernelNames, runtime.kernels));
  ABSL_RETURN_IF_ERROR(table.ReadChoice("guard", CaseRuntime::kGuardNames, runtime.guard));
  int only_choice = 0;
  ABSL_RETURN_IF_ERROR(
      table.ReadChoice("engine", std::array<std::string_view, 1>{"inline"}, only_choice));
  ABSL_RETURN_IF_ERROR(
      table.ReadChoice("device", std::array<std::string_view, 1>{"cpu"}, only_choice));
  if (runtime.threads < 1 || runtime.threads > kMaxThreads)
    return table.Find("threads")->Error(absl::StrCat("expected 1 to ", kMaxThreads));
  if (runtime.memory_limit < 1)
    return table.Find("memory_limit")->Error("expected a positive number of bytes");
  return absl::OkStatus();
}

absl::Status ReadFound(const TomlValue& table, Found& found) {
  ABSL_RETURN_IF_ERROR(table.RequireTable({"signature", "sanitizer", "isa", "libraries"}));
  ABSL_RETURN_IF_ERROR(table.Read("signature", found.signature));
  ABSL_RETURN_IF_ERROR(table.Read("sanitizer", found.sanitizer));
  ABSL_RETURN_IF_ERROR(table.Read("isa", found.isa));
  return table.Read("libraries", found.libraries);
}

absl::Status ReadGraphs(const TomlValue& root, ByName<CaseGraph>& graphs) {
  const TomlValue* table = root.Find("graphs");
  if (table == nullptr) return root.Error("'graphs' is missing");
  ABSL_ASSIGN_OR_RETURN(const auto entries, table->AsTable());
  if (entries.empty()) return table->Error("expected at least one graph");
  for (const TomlValue& entry : entries) {
    ABSL_ASSIGN_OR_RETURN(const std::string text, entry.As<std::string>());
    absl::StatusOr<Graph> graph = ParseModelText(text);
    ABSL_RETURN_IF_ERROR(entry.Locate(graph.status()));
    graphs[entry.key()].graph = *std::move(graph);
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
  ABSL_RETURN_IF_ERROR(root.RequireTable(
      {"format", "title", "valid", "runtime", "found", "graphs", "data", "exact", "threads"}));
  if (root.Find("format") == nullptr)
    return root.Error(absl::StrCat("'format = ", kCaseFormat, "' is missing"));

  Case c;
  ABSL_RETURN_IF_ERROR(root.Read("title", c.title));
  ABSL_RETURN_IF_ERROR(root.Read("valid", c.valid));
  if (const TomlValue* runtime = root.Find("runtime"))
    ABSL_RETURN_IF_ERROR(ReadRuntime(*runtime, c.runtime));
  if (const TomlValue* found = root.Find("found"))
    ABSL_RETURN_IF_ERROR(ReadFound(*found, c.found.emplace()));
  ABSL_RETURN_IF_ERROR(ReadGraphs(root, c.graphs));
  ABSL_RETURN_IF_ERROR(ReadPerGraph(root.Find("data"), c.graphs, ReadData));
  ABSL_RETURN_IF_ERROR(ReadPerGraph(root.Find("exact"), c.graphs, ReadExact));
  if (const TomlValue* threads = root.Find("threads")) {
    ABSL_ASSIGN_OR_RETURN(c.steps, ReadSteps(*threads, c.graphs));
  } else {
    for (const auto& [name, graph] : c.graphs) c.steps.push_back({.graph = name});
  }
  return c;
}

absl::StatusOr<Case> LoadCase(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxCaseBytes));
  return InContext(ParseCase(text), path.string());
}

}  // namespace temper
