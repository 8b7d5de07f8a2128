#include "repro/oracles/gradient_check.h"

#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include "kernels/testing/random.h"
#include "repro/oracles/exact_gradient_check.h"
#include "repro/oracles/skips.h"
#include "runtime/autodiff/gradient.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"
#include "runtime/memory/system_memory.h"
#include "runtime/op/dispatch.h"
#include "runtime/session/session.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/differentiate.h"
#include "sanitizers/reports/describe.h"

namespace temper {
namespace {

constexpr const char* kNotFiniteSkip = "gradient: no point was found at which all is finite";

// The ONNX operators that take floats and are not meant to have a gradient. The list is kept apart
// from the registry, so that a rule which goes missing from the registry is a finding.
constexpr std::array kWithoutGradient = {
    "Bernoulli", "BitCast",    "Col2Im",          "CumProd",    "CumSum",
    "Det",       "EyeLike",    "GlobalLpPool",    "GridSample", "Hardmax",
    "LpPool",    "MaxUnpool",  "MelWeightMatrix", "Mod",        "OneHot",
    "Range",     "ReduceProd", "RoiAlign",        "Scatter",    "ScatterElements",
    "ScatterND", "Shrink",     "TensorScatter",   "TopK"};

// These operators have no gradient, and no form in double.
bool IsQuantizing(std::string_view op) {
  constexpr std::array kQuantizing = {"QuantizeLinear",        "DequantizeLinear",
                                      "DynamicQuantizeLinear", "QLinearConv",
                                      "QLinearMatMul",         "com.microsoft.MatMulNBits"};
  return std::ranges::count(kQuantizing, op) > 0;
}

bool HasQuantizingNode(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return IsQuantizing(node.op) || std::ranges::any_of(SubgraphsOf(node), [](const auto& entry) {
             return HasQuantizingNode(*entry.second);
           });
  });
}

// Some forms of Constant, ConstantOfShape and the windows imply fp32. This gives them an attribute
// instead, which InDouble can convert.
void SpellOutFloats(Node& node) {
  const auto state = [&](Dims dims, std::span<const float> values) {
    node.attributes = {{"value", Tensor::From<float>(std::move(dims), values).value()}};
  };
  const NodeContext context{node};
  if (node.op == "Constant" && context.has_attribute("value_float")) {
    state({}, std::array{context.Float("value_float", 0)});
  } else if (node.op == "Constant" && context.has_attribute("value_floats")) {
    const auto values = context.Get<std::vector<float>>("value_floats");
    state({std::ssize(values)}, values);
  } else if (node.op == "ConstantOfShape" && !context.has_attribute("value")) {
    state({1}, std::array{0.0F});
  } else if (node.op.ends_with("Window") && !context.has_attribute("output_datatype")) {
    node.attributes["output_datatype"] = static_cast<int64_t>(DType::kFloat32);
  }
}

// Casts back to fp32 the shape operands that may not be doubles, such as Resize's scales.
void NarrowShapeOperands(Graph& graph, const Registry& registry) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const OpDef& def = *registry.FindOp(node.op);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue || def.RoleOf(i) != Role::kShape) continue;
      const DTypeSet allowed = def.inputs[i].dtypes;
      if (!allowed.contains(DType::kFloat32) || allowed.contains(DType::kFloat64)) continue;
      const ValueId narrowed = graph.AddValue({"narrowed"});
      graph.nodes.push_back({.op = "Cast",
                             .inputs = {std::exchange(node.inputs[i], narrowed)},
                             .outputs = {narrowed},
                             .attributes = {{"to", static_cast<int64_t>(DType::kFloat32)}}});
    }
    graph.nodes.push_back(std::move(node));
  }
}

// The statistics that LayerNormalization saves are never doubles, so this casts them.
void WidenSavedStatistics(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const size_t position = graph.nodes.size();
    for (size_t i = 1; i < node.outputs.size() && node.op == "LayerNormalization"; ++i) {
      if (node.outputs[i] == kNoValue) continue;
      const ValueId saved = graph.AddValue({"saved"});
      graph.nodes.push_back({.op = "Cast",
                             .inputs = {saved},
                             .outputs = {std::exchange(node.outputs[i], saved)},
                             .attributes = {{"to", static_cast<int64_t>(DType::kFloat64)}}});
    }
    graph.nodes.insert(graph.nodes.begin() + static_cast<int64_t>(position), std::move(node));
  }
}

bool PicksExtremes(const Node& node) {
  return node.op.ends_with("Max") || node.op.ends_with("Min") || node.op.ends_with("MaxPool");
}

// Tracks the largest float that a run computes, which bounds the run's rounding error. A value of a
// narrower type counts as larger, by the ratio of its epsilon to double's.
class LargestValueObserver final : public KernelObserver {
 public:
  void AfterLaunch(const KernelCall& call, const absl::Status& result) override {
    for (const Tensor& output : call.outputs) {
      if (!result.ok() || !IsFloat(output.dtype())) continue;
      const double coarseness =
          FormatOf(output.dtype()).epsilon / FormatOf(DType::kFloat64).epsilon;
      for (const double x : ToDoubles(output)) {
        if (x == -INFINITY) continue;  // That is how a mask hides a score, with no rounding.
        largest = std::isfinite(x) ? std::max(largest, std::abs(x) * coarseness) : INFINITY;
      }
    }
  }

  double largest = 1;
};

class FiniteDifferences {
 public:
  enum class Outcome : uint8_t { kAgree, kDiffer, kUnclear, kRefused };

  FiniteDifferences(const CaseGraph& source, std::span<const Tensor> values,
                    const std::shared_ptr<const Registry>& registry)
      : runtime_(Runtime::Create(registry, {.threads = 1,
                                            .engine = Placement::kInline,
                                            .memory_limit = 4 * CaseRuntime::kAmpleMemory,
                                            .memory = SystemMemory(/*pooled=*/false),
                                            .observer = observer_,
                                            .freeze_random_numbers = true})
                     .value()) {
    for (const Port& input : source.graph.inputs) {
      const Tensor& given = given_[input.name] = InDouble(values[input.value]);
      const auto data = source.data.find(input.name);
      if (IsFloat(given.dtype()) && (data == source.data.end() || !data->second.literal.present()))
        moved_.push_back(request_.wrt.emplace_back(input.name));
      if (data != source.data.end()) seed_ += static_cast<uint64_t>(data->second.fill.seed);
    }
  }

  // Returns kDiffer only if the gradient differs at three random points, each with another step
  // size. A kink may happen to spoil the differences at one point, but hardly at all three.
  Outcome Compare(Graph original) {
    const Registry& registry = runtime_->environment().registry;
    graph_ = InDouble(std::move(original), registry);
    const auto forward = Session::Compile(runtime_, graph_, {.kernels = KernelTier::kReference});
    if (!forward.ok()) return Failed(forward.status());
    forward_ = *forward;
    return CompareRequest();
  }

  // Compares the last graph again, for some of its inputs and outputs. A rule may skip the work
  // that nobody asks for, so such a request takes other paths than the whole one.
  Outcome ComparePart() {
    const GradientRequest whole = request_;
    Random random(seed_);
    const auto keep_some = [&](std::vector<std::string>& names) {
      random.Shuffle(names);
      if (!names.empty()) names.resize(random.Between(1, (std::ssize(names) + 1) * 2 / 3));
    };
    for (const Port& output : graph_.outputs) request_.of.push_back(output.name);
    keep_some(request_.wrt);
    keep_some(request_.of);
    const Outcome outcome = CompareRequest();
    details_ = absl::StrCat("of ", absl::StrJoin(request_.of, ", "), " by ",
                            absl::StrJoin(request_.wrt, ", "), ": ", details_);
    request_ = whole;
    return outcome;
  }

  uint64_t seed() const { return seed_; }
  const std::string& details() const { return details_; }
  // After kUnclear, the reason to pass to CountSkip.
  const char* skip_reason() const { return skip_reason_; }

 private:
  // Where the point is drawn: near the case's inputs, in (0, 1), or above 1. Some operators, such
  // as Log and Acosh, are finite only in those two. With kTies, all elements have one of three
  // values.
  enum class Domain : uint8_t { kNear, kFractions, kAboveOne, kTies };
  using Vectors = std::map<std::string, std::vector<double>>;

  Outcome CompareRequest() {
    const Graph& graph = graph_;
    const auto both = Differentiate(graph, request_, runtime_->environment().registry);
    const auto backward =
        both.ok() ? Session::Compile(runtime_, *both, {.kernels = KernelTier::kReference})
                  : both.status();
    if (!backward.ok()) return Failed(backward.status());
    // A single operator is smooth wherever its value is finite, so an infinite gradient is wrong. A
    // chain of operators may have an infinite gradient at a finite value.
    const bool is_alone =
        std::ssize(graph.nodes) - std::ranges::count(graph.nodes, "Mul", &Node::op) <= 1 &&
        std::ranges::all_of(graph.nodes,
                            [](const Node& node) { return SubgraphsOf(node).empty(); });
    const auto compare_in = [&](Domain domain) {
      Outcome outcome = Outcome::kDiffer;
      for (const double step : {1e-6, 1e-7, 1e-5}) {
        if (outcome == Outcome::kDiffer)
          outcome = CompareAt(*forward_, **backward, domain, step, is_alone);
      }
      return outcome;
    };
    // Ties last only if all inputs move, which they do not for a part of the request.
    if (request_.of.empty() && std::ranges::any_of(graph.nodes, PicksExtremes) &&
        compare_in(Domain::kTies) == Outcome::kDiffer)
      return Outcome::kDiffer;
    for (const Domain domain : {Domain::kNear, Domain::kFractions, Domain::kAboveOne}) {
      if (const Outcome outcome = compare_in(domain); outcome != Outcome::kUnclear) return outcome;
    }
    return Outcome::kUnclear;
  }

  Outcome Unclear(const char* reason) {
    skip_reason_ = reason;
    return Outcome::kUnclear;
  }

  // The graph has already run with its own types, so the only excusable failure in double is a lack
  // of memory.
  Outcome Failed(const absl::Status& failure) {
    if (absl::IsResourceExhausted(failure))
      return Unclear("gradient: in double, the graph needs too much memory");
    details_ = failure.message();
    return Outcome::kRefused;
  }

  static double Jitter(double x, Domain domain, double noise) {
    if (domain == Domain::kTies) return noise;
    if (domain == Domain::kNear) return std::abs(x) <= 4 ? x + noise / 16 : 1 + noise / 2;
    return domain == Domain::kFractions ? 0.5 + 0.4 * noise : 1.5 + 0.4 * noise;
  }

  absl::StatusOr<std::vector<Tensor>> Run(const Session& session, const Vectors& point,
                                          const Vectors& direction, double distance) const {
    TensorMap inputs = given_;
    for (auto [name, moved] : point) {
      for (size_t i = 0; i < moved.size(); ++i) moved[i] += distance * direction.at(name)[i];
      inputs[name] = FromDoubles(inputs[name].type(), moved).value();
    }
    return session.Run(inputs);
  }

  Outcome CompareAt(const Session& forward, const Session& backward, Domain domain, double step,
                    bool is_alone) {
    Vectors point, direction;
    const uint64_t levels = random_.Bits();
    for (const std::string& name : moved_) {
      const double share = std::ranges::count(request_.wrt, name) > 0 ? 1 : 0;
      for (const double x : ToDoubles(given_[name])) {
        Random source(domain == Domain::kTies ? levels + random_.Index(3) : random_.Bits());
        point[name].push_back(Jitter(x, domain, 2 * source.Unit() - 1));
        direction[name].push_back(share * (2 * source.Unit() - 1));
      }
    }
    observer_->largest = 1;
    const auto above = Run(forward, point, direction, step),
               below = Run(forward, point, direction, -step);
    const double largest = observer_->largest;
    if (const absl::Status& failure = (above.ok() ? below : above).status(); !failure.ok())
      return absl::IsInvalidArgument(failure)
                 ? Unclear("gradient: the graph refuses the inputs near the case's own")
                 : Failed(failure);
    if (!std::isfinite(largest)) return Unclear(kNotFiniteSkip);
    const auto center = Run(backward, point, direction, 0);
    if (!center.ok()) return Failed(center.status());

    double measured = 0, allowed = 0;
    for (size_t output = 0; output < above->size(); ++output) {
      if (!request_.of.empty() && std::ranges::count(request_.of, graph_.outputs[output].name) == 0)
        continue;
      const TensorType& type = (*center)[output].type();
      if ((*above)[output].type() != type || (*below)[output].type() != type)
        return Unclear("gradient: a shape changes between nearby points");
      const std::vector<double> a = ToDoubles((*above)[output]), b = ToDoubles((*below)[output]),
                                c = ToDoubles((*center)[output]);
      for (size_t i = 0; i < c.size() && IsFloat(type.dtype()); ++i) {
        measured += (a[i] - b[i]) / (2 * step);
        allowed += (4 * std::abs(a[i] - 2 * c[i] + b[i]) + 1e-15 * largest) / step;
      }
    }
    double computed = 0, terms = 0;
    for (size_t output = above->size(); const std::string& name : request_.wrt) {
      for (size_t i = 0; const double slope : ToDoubles((*center)[output++])) {
        computed += slope * direction[name][i];
        terms += std::abs(slope * direction[name][i++]);
      }
    }
    if (!std::isfinite(measured + allowed) || (!std::isfinite(terms) && !is_alone))
      return Unclear(kNotFiniteSkip);
    allowed += 1e-6 * (std::isfinite(terms) ? terms : 0) + 1e-13 * largest / step;
    details_ = absl::StrFormat(
        "along a random direction the gradient gives %.9g, and differences %.9g within %.3g",
        computed, measured, allowed);
    if (!(std::abs(computed - measured) <= allowed)) return Outcome::kDiffer;
    return allowed <= 1e-2 * std::max(terms, 1.0)
               ? Outcome::kAgree
               : Unclear("gradient: the graph is too rough for differences to tell");
  }

  const std::shared_ptr<LargestValueObserver> observer_ = std::make_shared<LargestValueObserver>();
  const std::shared_ptr<Runtime> runtime_;
  TensorMap given_;
  std::vector<std::string> moved_;  // The inputs that differ from point to point.
  Graph graph_;                     // In double.
  std::shared_ptr<Session> forward_;
  GradientRequest request_;  // Its `of` is empty, except in ComparePart.
  uint64_t seed_ = 0;        // Follows from the case's data.
  Random random_{1};
  std::string details_;
  const char* skip_reason_ = nullptr;
};

// Only the rule of a node with several operands can leave work out. The Mul nodes that weight the
// outputs of every case do not count. Larger graphs cost more, and have no other kinds of node.
bool IsWorthCheckingInPart(const Graph& graph, std::span<const Tensor> values) {
  constexpr size_t kMostNodes = 16;
  constexpr int64_t kMostElements = 600;
  int64_t elements = 0;
  for (const Port& input : graph.inputs) elements += values[input.value].elements();
  return graph.nodes.size() <= kMostNodes && elements <= kMostElements &&
         std::ranges::any_of(graph.nodes, [](const Node& node) {
           return node.op != "Mul" && (node.inputs.size() > 1 || node.outputs.size() > 1);
         });
}

// Returns the graph up to node `last`, with the sines of that node's results as outputs. Without
// the sines, the sum of a Softmax's outputs would be constant, and would hide any wrong gradient.
Graph EndingAt(Graph graph, size_t last, std::span<const Tensor> values) {
  graph.nodes.resize(last + 1);
  graph.outputs.clear();
  for (const ValueId id : std::vector(graph.nodes.back().outputs)) {
    if (id == kNoValue || !IsFloat(values[id].dtype())) continue;
    graph.nodes.push_back(
        {"Sin", {id}, {graph.outputs.emplace_back("sine", graph.AddValue({"sine"})).value}});
  }
  return graph;
}

}  // namespace

Tensor InDouble(const Tensor& tensor) {
  return tensor.present() && IsFloat(tensor.dtype())
             ? FromDoubles(tensor.type().With(DType::kFloat64), ToDoubles(tensor)).value()
             : tensor;
}

Graph InDouble(Graph graph, const Registry& registry) {
  for (Value& value : graph.values) value.constant = InDouble(value.constant);
  for (std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (Port& port : *ports) {
      if (port.declared && IsFloat(port.declared->dtype)) port.declared->dtype = DType::kFloat64;
    }
  }
  for (Node& node : graph.nodes) {
    SpellOutFloats(node);
    for (auto& [name, attribute] : node.attributes) {
      if (const auto* tensor = std::get_if<Tensor>(&attribute)) attribute = InDouble(*tensor);
      if (const auto* subgraph = std::get_if<Subgraph>(&attribute))
        attribute = std::make_shared<const Graph>(InDouble(**subgraph, registry));
      const bool is_type = name == "to" || name == "dtype" || name == "output_datatype" ||
                           name == "softmax_precision";
      auto* const number = is_type ? std::get_if<int64_t>(&attribute) : nullptr;
      if (number != nullptr && IsFloat(DTypeFromOnnx(*number).value_or(DType::kBool)))
        *number = static_cast<int64_t>(DType::kFloat64);
    }
  }
  NarrowShapeOperands(graph, registry);
  WidenSavedStatistics(graph);
  return graph;
}

GradientResult CheckGradients(const CaseGraph& source, std::span<const Tensor> values,
                              const std::shared_ptr<const Registry>& registry) {
  using enum FiniteDifferences::Outcome;
  if (HasQuantizingNode(source.graph)) {
    CountSkip("gradient: a quantization operator has no form in double");
    return {};
  }
  FiniteDifferences differences(source, values, registry);
  Graph graph = source.graph;
  TEMPER_CHECK(SortNodes(graph).ok());
  const FiniteDifferences::Outcome outcome = differences.Compare(graph);
  if (outcome == kRefused) {
    return {Finding{"refused-in-double",
                    FindingDetails("the graph was refused in double", "", differences.details())}};
  }
  if (outcome == kUnclear) CountSkip(differences.skip_reason());
  if (outcome == kAgree && IsWorthCheckingInPart(graph, values)) {
    const FiniteDifferences::Outcome part = differences.ComparePart();
    if (part == kUnclear) CountSkip(differences.skip_reason());
    if (part == kDiffer || part == kRefused) {
      return {Finding{"wrong-gradient: part",
                      FindingDetails("a request for only some gradients goes wrong", "",
                                     differences.details())}};
    }
  }
  if (outcome != kDiffer)
    return {CheckGradientAtExactPoint(graph, values, registry, differences.seed()),
            outcome == kAgree};
  const std::string whole = differences.details();
  for (size_t last = 0; last < graph.nodes.size(); ++last) {
    const Node& node = graph.nodes[last];
    if (differences.Compare(EndingAt(graph, last, values)) == kDiffer)
      return {
          Finding{"wrong-gradient: " + node.op,
                  FindingDetails("a wrong gradient", DescribeNode(graph, node, "reference", values),
                                 differences.details())}};
  }
  return {Finding{"wrong-gradient: graph",
                  FindingDetails("a wrong gradient of the whole graph", "", whole)}};
}

bool IsMeantToLackGradient(std::string_view op) {
  return std::ranges::count(kWithoutGradient, op) > 0 || IsQuantizing(op);
}

std::optional<Finding> CheckGradientRefusal(const absl::Status& refusal, const Registry& registry) {
  const std::string op = DetailsOf(refusal).op;
  const GradientRule* const rule = registry.FindGradient(op);
  // A refusal that names only the Gradient node does not say which operator lacks a rule.
  const bool is_listed =
      (absl::StrContains(op, '.') && op != kGradientOp) || IsMeantToLackGradient(op);
  if (is_listed && rule == nullptr) {
    CountSkip("gradient: an operator has none");
    return std::nullopt;
  }
  if (op == "LayerNormalization" && rule != nullptr && !rule->all_outputs) {
    CountSkip("gradient: the statistics that LayerNormalization saves have none");
    return std::nullopt;
  }
  return Finding{"gradient-refused: " + (op.empty() ? "graph" : op),
                 FindingDetails("a gradient that should exist was refused", "", refusal.message())};
}

}  // namespace temper
