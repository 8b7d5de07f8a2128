#include "cli/training_model.h"

#include "absl/status/status_macros.h"

#include "runtime/base/status.h"
#include "runtime/graph/structure.h"

namespace temper {

absl::StatusOr<Graph> WithOwnWeights(Graph model) {
  ABSL_RETURN_IF_ERROR(SortNodes(model));
  for (Node& node : std::exchange(model.nodes, {})) {
    if (node.op == "Identity" && node.input(0) != kNoValue && node.output(0) != kNoValue &&
        model.values[node.inputs[0]].constant.present()) {
      model.values[node.outputs[0]].constant = model.values[node.inputs[0]].constant;
    } else {
      model.nodes.push_back(std::move(node));
    }
  }
  const Uses uses(model);
  for (const Node& node : model.nodes) {
    for (const ValueId id : {node.input(3), node.input(4)}) {
      if (node.op == "BatchNormalization" && id != kNoValue &&
          (!model.values[id].constant.present() || uses.count(id) > 1))
        return Invalid(model.Describe(node), ": its running statistic '", model.NameOf(id),
                       "' must be an initializer that nothing else reads");
    }
  }
  return model;
}

TensorMap InitializersOf(const Graph& model) {
  const Uses uses(model);
  TensorMap initializers;
  for (ValueId id = 0; id < std::ssize(model.values); ++id) {
    if (model.values[id].constant.present() && uses.count(id) > 0)
      initializers[model.values[id].name] = model.values[id].constant;
  }
  return initializers;
}

absl::StatusOr<std::set<std::string>> NamesWithPrefixes(const Graph& model,
                                                        std::span<const std::string> prefixes,
                                                        std::string_view flag) {
  std::set<std::string> names;
  for (const std::string& prefix : prefixes) {
    bool matches = false;
    for (const Value& value : model.values) {
      if (!value.constant.present() || !value.name.starts_with(prefix)) continue;
      names.insert(value.name);
      matches = true;
    }
    if (!matches) return Invalid(flag, ": no weight's name begins with '", prefix, "'");
  }
  return names;
}

absl::Status Freeze(Graph& model, std::span<const std::string> prefixes) {
  ABSL_ASSIGN_OR_RETURN(const std::set<std::string> frozen,
                        NamesWithPrefixes(model, prefixes, "--freeze"));
  std::vector<Node> constants;
  for (ValueId id = 0; id < std::ssize(model.values); ++id) {
    Value& value = model.values[id];
    if (value.constant.present() && frozen.contains(value.name))
      constants.push_back({"Constant", {}, {id}, {{"value", std::exchange(value.constant, {})}}});
  }
  model.nodes.insert(model.nodes.begin(), constants.begin(), constants.end());
  return absl::OkStatus();
}

}  // namespace temper
