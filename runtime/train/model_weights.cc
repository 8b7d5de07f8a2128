#include "runtime/train/model_weights.h"

#include <utility>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/graph/structure.h"
#include "runtime/train/trainer.h"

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
        return model.ErrorAt(node, Invalid("its running statistic '", model.NameOf(id),
                                           "' must be an initializer that nothing else reads"));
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
                                                        std::span<const std::string> prefixes) {
  std::set<std::string> names;
  for (const std::string& prefix : prefixes) {
    bool matches = false;
    for (const Value& value : model.values) {
      if (!value.constant.present() || !value.name.starts_with(prefix)) continue;
      names.insert(value.name);
      matches = true;
    }
    if (!matches) return Invalid("no weight's name begins with '", prefix, "'");
  }
  return names;
}

void FreezeWeights(Graph& model, const std::set<std::string>& names) {
  std::vector<Node> constants;
  for (ValueId id = 0; id < std::ssize(model.values); ++id) {
    Value& value = model.values[id];
    if (value.constant.present() && names.contains(value.name))
      constants.push_back({"Constant", {}, {id}, {{"value", std::exchange(value.constant, {})}}});
  }
  model.nodes.insert(model.nodes.begin(), constants.begin(), constants.end());
}

absl::StatusOr<Graph> WithWeights(Graph model, TensorMap weights) {
  const auto mismatch = [](const auto&... pieces) {
    return WithReason(Invalid(pieces...), reasons::kCheckpointMismatch);
  };
  for (Value& value : model.values) {
    const auto weight = weights.find(value.name);
    if (weight == weights.end() || !value.constant.present()) continue;
    if (!weight->second.present()) return mismatch("'", value.name, "' has no tensor");
    if (weight->second.type() != value.constant.type())
      return mismatch("'", value.name, "' is ", weight->second.type().ToString(),
                      ", but the model's is ", value.constant.type().ToString());
    value.constant = std::move(weights.extract(weight).mapped());
  }
  if (!weights.empty()) return mismatch("the model has no weight '", weights.begin()->first, "'");
  return model;
}

}  // namespace temper
