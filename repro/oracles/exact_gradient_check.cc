#include "repro/oracles/exact_gradient_check.h"

#include <algorithm>
#include <cmath>

#include "kernels/testing/random.h"
#include "repro/oracles/gradient_check.h"
#include "repro/oracles/skips.h"
#include "runtime/graph/subgraph.h"
#include "runtime/memory/system_memory.h"
#include "runtime/session/session.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/differentiate.h"
#include "sanitizers/reports/describe.h"

namespace temper {
namespace {

constexpr double kExactPointStep = 1e-6;
// A steeper result may have a jump or a pole at the point.
constexpr double kSteepestSlope = 100;

// One node as a graph of its own, with a value for each of its inputs.
struct NodeAtPoint {
  Graph graph;
  TensorMap inputs;
  std::vector<std::string> reals;  // The inputs that hold small whole numbers.
};

NodeAtPoint IsolateAtExactPoint(const Graph& whole, const Node& node,
                                std::span<const Tensor> values, const Registry& registry,
                                Random& random) {
  NodeAtPoint alone = {whole};
  Graph& graph = alone.graph;
  graph.nodes = {node};
  graph.inputs.clear();
  graph.optional_inputs.clear();
  graph.outputs.clear();
  const int64_t lowest = random.OneOf({0, 0, 0, -1}), highest = random.Between(0, 2);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueId id = node.inputs[i];
    if (id == kNoValue || graph.values[id].constant.present()) continue;
    const std::string name(graph.NameOf(id));
    if (alone.inputs.contains(name)) continue;
    graph.inputs.push_back({name, id, DeclaredType::Exactly(values[id].type())});
    Tensor& input = alone.inputs[name] = InDouble(values[id]);
    if (!IsFloat(input.dtype()) || registry.FindOp(node.op)->RoleOf(i) != Role::kData) continue;
    std::vector<double> elements(input.elements());
    for (double& element : elements) element = static_cast<double>(random.Between(lowest, highest));
    input = FromDoubles(input.type(), elements).value();
    alone.reals.push_back(name);
  }
  for (const ValueId id : node.outputs) {
    if (id != kNoValue && IsFloat(values[id].dtype()))
      graph.outputs.push_back({std::string(graph.NameOf(id)), id});
  }
  graph = InDouble(std::move(graph), registry);
  return alone;
}

std::vector<double> AllElementsOf(std::span<const Tensor> tensors) {
  std::vector<double> all;
  for (const Tensor& tensor : tensors)
    std::ranges::copy(ToDoubles(tensor), std::back_inserter(all));
  return all;
}

// Whether the node's results are finite at the point, and near those a step away on either side.
bool IsGentleAround(const Session& session, const NodeAtPoint& alone, const std::string& moved,
                    const std::vector<double>& center, Random& random) {
  const Tensor& start = alone.inputs.at(moved);
  std::vector<double> direction(start.elements());
  for (double& element : direction) element = std::copysign(1 + random.Unit(), random.Unit() - 0.5);
  for (const double step : {kExactPointStep, -kExactPointStep}) {
    std::vector<double> elements = ToDoubles(start);
    for (size_t i = 0; i < elements.size(); ++i) elements[i] += step * direction[i];
    TensorMap inputs = alone.inputs;
    inputs[moved] = FromDoubles(start.type(), elements).value();
    const absl::StatusOr<std::vector<Tensor>> outputs = session.Run(inputs);
    const auto is_near = [](double a, double b) {
      return std::abs(a - b) <= kSteepestSlope * kExactPointStep;
    };
    if (!outputs.ok() ||
        !std::ranges::equal(AllElementsOf(std::span(*outputs).first(alone.graph.outputs.size())),
                            center, is_near))
      return false;
  }
  return true;
}

}  // namespace

std::optional<Finding> CheckGradientAtExactPoint(const Graph& graph, std::span<const Tensor> values,
                                                 const std::shared_ptr<const Registry>& registry,
                                                 uint64_t seed) {
  Random random(seed);
  // Every output of a generated graph is weighted by a Mul. A subgraph is a chain of operators,
  // whose gradient may rightly be infinite.
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes) {
    if (node.op != "Mul" && SubgraphsOf(node).empty()) nodes.push_back(&node);
  }
  if (nodes.empty()) return std::nullopt;
  const Node& node = *random.Pick(nodes);
  const NodeAtPoint alone = IsolateAtExactPoint(graph, node, values, *registry, random);
  if (alone.reals.empty() || alone.graph.outputs.empty()) return std::nullopt;
  const std::string& moved = random.Pick(alone.reals);
  const auto runtime = Runtime::Create(registry, {.threads = 1,
                                                  .engine = Placement::kInline,
                                                  .memory_limit = 4 * CaseRuntime::kAmpleMemory,
                                                  .memory = SystemMemory(/*pooled=*/false),
                                                  .freeze_random_numbers = true});
  const absl::StatusOr<Graph> both = Differentiate(alone.graph, {.wrt = {moved}}, *registry);
  const auto session = both.ok()
                           ? Session::Compile(*runtime, *both, {.kernels = KernelTier::kReference})
                           : both.status();
  const auto outputs = session.ok() ? (*session)->Run(alone.inputs) : session.status();
  if (!outputs.ok()) {
    CountSkip("gradient: a node refuses an exact point");
    return std::nullopt;
  }
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (std::ranges::all_of(ToDoubles(outputs->back()), is_finite)) return std::nullopt;
  const std::vector<double> center =
      AllElementsOf(std::span(*outputs).first(alone.graph.outputs.size()));
  if (!IsGentleAround(**session, alone, moved, center, random)) {
    CountSkip("gradient: a node is not finite, or is steep, at an exact point");
    return std::nullopt;
  }
  return Finding{"wrong-gradient: " + node.op,
                 FindingDetails("a gradient that is not finite",
                                DescribeNode(graph, node, "reference", values),
                                absl::StrCat("where its operands are small whole numbers, the "
                                             "results are finite, but not the gradient of '",
                                             moved, "'"))};
}

}  // namespace temper
