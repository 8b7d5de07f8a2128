#include "repro/case/name_checker.h"

#include <utility>

#include "repro/case/step_reader.h"
#include "repro/case/tensor_reader.h"

namespace temper {

NameChecker::NameChecker(const ByName<CaseGraph>& graphs) {
  for (const auto& [name, entry] : graphs)
    graphs_[name] = {DeclaredTypes(entry.graph.inputs), DeclaredTypes(entry.SessionOutputs())};
  visible_.emplace(kMainRuntime, Definition{HandleKind::kRuntime});
  taken_.emplace(kMainRuntime);
}

absl::StatusOr<const NameChecker::Interface*> NameChecker::Lookup(const TomlValue* at,
                                                                  const Subject& subject) const {
  const auto found = visible_.find(subject.name);
  if (found != visible_.end() && found->second.kind == subject.kind) return found->second.interface;
  return at->Error(absl::StrCat("there is no ", kHandleKindNames[static_cast<size_t>(subject.kind)],
                                " '", subject.name, "' by then"));
}

absl::Status NameChecker::Complete(const TomlValue& table, size_t thread, Step& step) {
  ABSL_ASSIGN_OR_RETURN(
      const Interface* interface,
      Lookup(table.Find(kHandleKindNames[static_cast<size_t>(step.on.kind)]), step.on));
  if (const TomlValue* graph = table.Find("graph")) {
    const auto found = graphs_.find(step.graph);
    if (found == graphs_.end())
      return graph->Error(absl::StrCat("there is no graph '", step.graph, "'"));
    interface = &found->second;
  }
  if (!step.training.from.empty()) {
    const HandleKind kind =
        step.action == Step::Action::kTrain ? HandleKind::kQueue : HandleKind::kTrainer;
    ABSL_RETURN_IF_ERROR(Lookup(table.Find("from"), {kind, step.training.from}).status());
  }
  if (step.action == Step::Action::kSave) interface = nullptr;
  if (interface != nullptr) ABSL_RETURN_IF_ERROR(CompleteUse(table, thread, *interface, step));
  ABSL_RETURN_IF_ERROR(CompleteNested(table, thread, step));
  if (step.as.empty()) return absl::OkStatus();
  const TomlValue& as = *table.Find("as");
  if (step.action == Step::Action::kWait && interface == nullptr)
    return as.Error("a task or a save has no result");
  if (!taken_.insert(step.as).second)
    return as.Error(absl::StrCat("'", step.as, "' is defined twice"));
  if (!step.error || step.action == Step::Action::kSubmit)
    visible_[step.as] = {step.defined_kind(), thread, interface};
  return absl::OkStatus();
}

absl::Status NameChecker::CompleteUse(const TomlValue& table, size_t thread,
                                      const Interface& interface, Step& step) const {
  const auto require_input = [&](std::string_view key, const std::string& name) {
    if (interface.inputs.contains(name)) return absl::OkStatus();
    return table.Find(key)->Error(absl::StrCat("the graph has no input '", name, "'"));
  };
  for (const std::string& name : step.omit) ABSL_RETURN_IF_ERROR(require_input("omit", name));
  for (const auto& [input, tensor] : step.args) {
    ABSL_RETURN_IF_ERROR(require_input("args", input));
    ABSL_RETURN_IF_ERROR(Lookup(table.Find("args"), {HandleKind::kTensor, tensor}).status());
  }
  if (const TomlValue* into = table.Find("into"))
    ABSL_RETURN_IF_ERROR(Lookup(into, {HandleKind::kTensor, step.into}).status());
  // An input that the graph lacks is allowed, to test the error that it causes.
  ABSL_RETURN_IF_ERROR(
      ReadTensors(table.Find("inputs"), thread, interface.inputs, true, step.inputs));
  const PortTypes& results =
      step.on.kind == HandleKind::kStore ? interface.inputs : interface.outputs;
  return ReadTensors(table.Find("expect"), thread, results, false, step.expect);
}

absl::Status NameChecker::ReadTensors(const TomlValue* table, size_t thread, const PortTypes& ports,
                                      bool allow_unknown, ByName<CaseTensor>& tensors) const {
  if (table == nullptr) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auto entries, table->AsTable());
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
          !result->second.interface->outputs.contains(tensor.from_output())) {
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
  for (size_t i = 0; i < step.steps.size(); ++i) {
    const TomlValue& nested = (*table.Find("steps")->AsArray())[i];
    // Either would make a worker block, or leave a child with half a task.
    const Step::Action action = step.steps[i].action;
    if (step.is_scope() && (action == Step::Action::kThread || action == Step::Action::kFork))
      return nested.Error("a task or a fork may not hold a thread or a fork");
    ABSL_RETURN_IF_ERROR(Complete(nested, thread, step.steps[i]));
  }
  for (size_t i = 0; i < step.steps.size() && step.is_scope(); ++i)
    visible_.erase(step.steps[i].as);
  return absl::OkStatus();
}

}  // namespace temper
