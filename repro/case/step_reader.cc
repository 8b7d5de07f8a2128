#include "repro/case/step_reader.h"

#include <utility>

#include "repro/case/tensor_reader.h"

namespace temper {
namespace {

// What steps may name of one graph.
struct Interface {
  ByName<std::optional<DeclaredType>> inputs;
  ByName<std::optional<DeclaredType>> outputs;
};

class StepReader {
 public:
  explicit StepReader(const ByName<CaseGraph>& graphs) {
    for (const auto& [name, entry] : graphs) {
      graphs_[name] = std::make_shared<Interface>(DeclaredTypes(entry.graph.inputs),
                                                  DeclaredTypes(entry.graph.outputs));
    }
  }

  absl::StatusOr<Step> Read(const TomlValue& table) {
    Step step;
    ABSL_RETURN_IF_ERROR(table.AsTable().status());
    if (table.Find("do") == nullptr) return table.Error("'do' is missing");
    ABSL_RETURN_IF_ERROR(table.ReadChoice("do", Step::kActionNames, step.action));
    ABSL_RETURN_IF_ERROR(table.Read("as", step.as));
    if (table.Find("error") != nullptr)
      ABSL_RETURN_IF_ERROR(table.Read("error", step.error.emplace()));
    switch (step.action) {
      case Step::Action::kCompile:
        ABSL_RETURN_IF_ERROR(ReadCompile(table, step));
        break;
      case Step::Action::kRun:
        ABSL_RETURN_IF_ERROR(ReadRun(table, step));
        break;
      case Step::Action::kOverwrite:
        ABSL_RETURN_IF_ERROR(table.RequireTable({"do", "result"}));
        ABSL_RETURN_IF_ERROR(Lookup(table, "result", results_, step.result).status());
        break;
      case Step::Action::kClose:
        ABSL_RETURN_IF_ERROR(table.RequireTable({"do", "session"}));
        ABSL_RETURN_IF_ERROR(Lookup(table, "session", sessions_, step.session).status());
        sessions_.erase(step.session);
        break;
    }
    return step;
  }

 private:
  using Names = ByName<std::shared_ptr<const Interface>>;

  static absl::StatusOr<std::shared_ptr<const Interface>> Lookup(const TomlValue& table,
                                                                 std::string_view key,
                                                                 const Names& names,
                                                                 std::string& name) {
    if (table.Find(key) == nullptr) return table.Error(absl::StrCat("'", key, "' is missing"));
    ABSL_RETURN_IF_ERROR(table.Read(key, name));
    const auto found = names.find(name);
    if (found == names.end())
      return table.Find(key)->Error(absl::StrCat("there is no ", key, " '", name, "'"));
    return found->second;
  }

  absl::Status ReadCompile(const TomlValue& table, Step& step) {
    ABSL_RETURN_IF_ERROR(table.RequireTable({"do", "graph", "as", "error"}));
    ABSL_ASSIGN_OR_RETURN(auto interface, Lookup(table, "graph", graphs_, step.graph));
    if (!step.error && !step.as.empty()) sessions_[step.as] = std::move(interface);
    return absl::OkStatus();
  }

  absl::Status ReadRun(const TomlValue& table, Step& step) {
    const bool compiles = table.Find("graph") != nullptr;
    ABSL_RETURN_IF_ERROR(table.RequireTable(
        {"do", compiles ? "graph" : "session", "as", "seed", "inputs", "omit", "expect", "error"}));
    ABSL_ASSIGN_OR_RETURN(auto interface, compiles
                                              ? Lookup(table, "graph", graphs_, step.graph)
                                              : Lookup(table, "session", sessions_, step.session));
    ABSL_RETURN_IF_ERROR(table.Read("seed", step.seed));
    ABSL_RETURN_IF_ERROR(table.ReadList("omit", step.omit));
    for (const std::string& name : step.omit) {
      if (!interface->inputs.contains(name))
        return table.Find("omit")->Error(absl::StrCat("the graph has no input '", name, "'"));
    }
    // An input that the graph lacks is allowed, to test the error that it causes.
    ABSL_RETURN_IF_ERROR(ReadTensors(table.Find("inputs"), interface->inputs, true, step.inputs));
    ABSL_RETURN_IF_ERROR(ReadTensors(table.Find("expect"), interface->outputs, false, step.expect));
    if (!step.error && !step.as.empty()) results_[step.as] = std::move(interface);
    return absl::OkStatus();
  }

  absl::Status ReadTensors(const TomlValue* table, const ByName<std::optional<DeclaredType>>& ports,
                           bool allow_unknown, ByName<CaseTensor>& tensors) const {
    if (table == nullptr) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const auto entries, table->AsTable());
    for (const TomlValue& entry : entries) {
      const auto port = ports.find(entry.key());
      if (port == ports.end() && (!allow_unknown || entry.Find("type") == nullptr))
        return entry.Error("the graph has nothing of this name");
      ABSL_ASSIGN_OR_RETURN(
          CaseTensor tensor,
          ReadCaseTensor(entry, port == ports.end() ? std::nullopt : port->second));
      if (tensor.constant) return entry.Error("'constant' belongs under [data]");
      if (!tensor.from.empty() && !IsResultOutput(tensor.from))
        return entry.Error(absl::StrCat("'from' is '", tensor.from,
                                        "'; expected <result>.<output> of an earlier run"));
      tensors.emplace(entry.key(), std::move(tensor));
    }
    return absl::OkStatus();
  }

  bool IsResultOutput(std::string_view name) const {
    const size_t dot = name.find('.');
    const auto result = results_.find(name.substr(0, dot));
    return dot != std::string_view::npos && result != results_.end() &&
           result->second->outputs.contains(name.substr(dot + 1));
  }

  Names graphs_;
  Names sessions_;
  Names results_;
};

}  // namespace

ByName<std::optional<DeclaredType>> DeclaredTypes(const std::vector<Port>& ports) {
  ByName<std::optional<DeclaredType>> types;
  for (const Port& port : ports) types.emplace(port.name, port.declared);
  return types;
}

absl::StatusOr<std::vector<Step>> ReadSteps(const TomlValue& threads,
                                            const ByName<CaseGraph>& graphs) {
  ABSL_ASSIGN_OR_RETURN(const auto tables, threads.AsArray());
  if (tables.size() != 1)
    return threads.Error(absl::StrCat("expected one thread, got ", tables.size()));
  ABSL_RETURN_IF_ERROR(tables[0].RequireTable({"steps"}));
  if (tables[0].Find("steps") == nullptr) return tables[0].Error("'steps' is missing");
  ABSL_ASSIGN_OR_RETURN(const auto items, tables[0].Find("steps")->AsArray());
  if (items.empty()) return tables[0].Error("'steps' is empty, so the case would test nothing");
  StepReader reader(graphs);
  std::vector<Step> steps;
  for (const TomlValue& item : items) {
    ABSL_ASSIGN_OR_RETURN(steps.emplace_back(), reader.Read(item));
  }
  return steps;
}

}  // namespace temper
