#include "cli/training_model.h"

#include <set>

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

absl::Status Freeze(Graph& model, std::span<const std::string> prefixes) {
  std::set<ValueId> frozen;
  for (const std::string& prefix : prefixes) {
    bool matches = false;
    for (ValueId id = 0; id < std::ssize(model.values); ++id) {
      if (!model.values[id].constant.present() || !model.values[id].name.starts_with(prefix))
        continue;
      frozen.insert(id);
      matches = true;
    }
    if (!matches) return Invalid("--freeze: no weight's name begins with '", prefix, "'");
  }
  std::vector<Node> constants;
  constants.reserve(frozen.size());
  for (const ValueId id : frozen)
    constants.push_back(
        {"Constant", {}, {id}, {{"value", std::exchange(model.values[id].constant, {})}}});
  model.nodes.insert(model.nodes.begin(), constants.begin(), constants.end());
  return absl::OkStatus();
}

}  // namespace temper
