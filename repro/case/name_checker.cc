#include "repro/case/name_checker.h"

#include <utility>

#include "repro/case/tensor_reader.h"

namespace temper {

NameChecker::NameChecker(const ByName<CaseGraph>& graphs) {
  for (const auto& [name, entry] : graphs)
    graphs_[name] = {DeclaredTypes(entry.graph.inputs), DeclaredTypes(entry.SessionOutputs())};
  visible_.emplace(kMainRuntime, Definition{HandleKind::kRuntime});
  taken_.emplace(kMainRuntime);
}

absl::Status NameChecker::Complete(const TomlValue& table, size_t thread, Step& step) {
  ABSL_ASSIGN_OR_RETURN(const GraphPorts* const ports, PortsOf(table, step));
  const GraphPorts no_ports;
  for (const StepField& declared : step.fields()) {
    if (const TomlValue* const value = table.Find(declared.key))
      ABSL_RETURN_IF_ERROR(
          CompleteField(*value, thread, ports != nullptr ? *ports : no_ports, declared));
  }
  ABSL_RETURN_IF_ERROR(CompleteNested(table, thread, step));
  return Define(table, thread, ports, step);
}

absl::StatusOr<const NameChecker::GraphPorts*> NameChecker::Lookup(const TomlValue* at,
                                                                   const HandleRef& handle) const {
  const auto found = visible_.find(handle.name);
  if (found != visible_.end() && found->second.kind == handle.kind) return found->second.ports;
  return at->Error(
      absl::StrCat("there is no ", HandleKindName(handle.kind), " '", handle.name, "' by then"));
}

absl::StatusOr<const NameChecker::GraphPorts*> NameChecker::PortsOf(const TomlValue& table,
                                                                    const Step& step) const {
  const HandleRef subject = step.subject().value_or(HandleRef());
  ABSL_ASSIGN_OR_RETURN(const GraphPorts* const of_subject,
                        Lookup(table.Find(HandleKindName(subject.kind)), subject));
  const std::string& graph = step.graph();
  if (graph.empty()) return of_subject;
  if (const auto found = graphs_.find(graph); found != graphs_.end()) return &found->second;
  return table.Find("graph")->Error(absl::StrCat("there is no graph '", graph, "'"));
}

absl::Status NameChecker::CompleteField(const TomlValue& value, size_t thread,
                                        const GraphPorts& ports, const StepField& declared) const {
  const auto require_input = [&](const std::string& name) {
    if (ports.inputs.contains(name)) return absl::OkStatus();
    return value.Error(absl::StrCat("the graph has no input '", name, "'"));
  };
  if (declared.role == StepField::Role::kOtherHandle)
    return Lookup(&value, {declared.handle_kind, *declared.If<std::string>()}).status();
  if (declared.role == StepField::Role::kOmitted) {
    for (const std::string& name : *declared.If<std::vector<std::string>>())
      ABSL_RETURN_IF_ERROR(require_input(name));
  } else if (const auto* const args = declared.If<ByName<std::string>>()) {
    for (const auto& [input, name] : *args) {
      ABSL_RETURN_IF_ERROR(require_input(input));
      ABSL_RETURN_IF_ERROR(Lookup(&value, {declared.handle_kind, name}).status());
    }
  } else if (auto* const tensors = declared.If<ByName<CaseTensor>>()) {
    const bool are_inputs = declared.role == StepField::Role::kInputs;
    return ReadTensors(value, thread,
                       are_inputs || declared.of_graph_inputs ? ports.inputs : ports.outputs,
                       /*allow_unknown=*/are_inputs, *tensors);
  }
  return absl::OkStatus();
}

absl::Status NameChecker::ReadTensors(const TomlValue& table, size_t thread, const PortTypes& ports,
                                      bool allow_unknown, ByName<CaseTensor>& tensors) const {
  ABSL_ASSIGN_OR_RETURN(const auto entries, table.AsTable());
  for (const TomlValue& entry : entries) {
    const auto port = ports.find(entry.key());
    if (port == ports.end() && (!allow_unknown || entry.Find("type") == nullptr))
      return entry.Error("the graph has nothing of this name");
    ABSL_ASSIGN_OR_RETURN(CaseTensor tensor,
                          ReadCaseTensor(entry, port == ports.end() ? std::nullopt : port->second));
    if (tensor.constant) return entry.Error("'constant' belongs under [data]");
    if (!tensor.from.empty()) {
      const auto result = visible_.find(tensor.from_result());
      if (tensor.from == tensor.from_result() || result == visible_.end() ||
          result->second.kind != HandleKind::kResult || result->second.thread != thread ||
          !result->second.ports->outputs.contains(tensor.from_output())) {
        return entry.Error(
            absl::StrCat("'from' is '", tensor.from,
                         "'; expected <result>.<output> of an earlier run on this thread"));
      }
    }
    tensors.emplace(entry.key(), std::move(tensor));
  }
  return absl::OkStatus();
}

absl::Status NameChecker::CompleteNested(const TomlValue& table, size_t thread, Step& step) {
  Steps* const nested = step.Find<Steps>(StepField::Role::kNested);
  if (nested == nullptr) return absl::OkStatus();
  const bool is_scope = step.kind().is_scope;
  for (size_t index = 0; Step& inner : *nested) {
    const TomlValue& inner_table = (*table.Find("steps")->AsArray())[index++];
    // The new thread could wait for work that needs the joining worker.
    if (is_scope && inner.kind().joins)
      return inner_table.Error("a task or a fork may not hold a thread");
    ABSL_RETURN_IF_ERROR(Complete(inner_table, thread, inner));
  }
  if (is_scope) {
    for (const Step& inner : *nested) visible_.erase(inner.as());
  }
  return absl::OkStatus();
}

absl::Status NameChecker::Define(const TomlValue& table, size_t thread, const GraphPorts* ports,
                                 const Step& step) {
  const std::optional<DefinedHandle> defined = HandleDefinedBy(step);
  if (!defined) return absl::OkStatus();
  const auto& [kind, name] = defined->handle;
  const TomlValue& as = *table.Find("as");
  if (!defined->inherits_graph) ports = nullptr;
  if (kind == HandleKind::kResult && ports == nullptr)
    return as.Error("a task or a save has no result");
  if (!taken_.insert(name).second) return as.Error(absl::StrCat("'", name, "' is defined twice"));
  if (defined->is_usable) visible_[name] = {kind, thread, ports};
  return absl::OkStatus();
}

}  // namespace temper
