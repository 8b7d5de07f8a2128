#include "repro/triage/minimize/graph_copy.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

#include "kernels/testing/custom.h"
#include "repro/triage/minimize/reductions.h"
#include "runtime/graph/builder.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"

namespace temper {
namespace {

// The name that each value of a graph gets in the copy, by id.
class NewNames {
 public:
  explicit NewNames(const Graph& graph) : names_(graph.values.size()) {}

  // Names the value, unless it already has a name.
  void Give(ValueId id, absl::FunctionRef<std::string()> name) {
    if (id != kNoValue && names_[id].empty()) names_[id] = name();
  }
  std::string operator[](ValueId id) const { return id == kNoValue ? "" : names_[id]; }
  std::vector<std::string> operator[](std::span<const ValueId> ids) const {
    std::vector<std::string> names;
    names.reserve(ids.size());
    for (const ValueId id : ids) names.push_back((*this)[id]);
    return names;
  }

 private:
  std::vector<std::string> names_;
};

// Copies the parts of a graph that a case may hold. A subclass decides on names and constants.
class GraphCopier {
 public:
  virtual ~GraphCopier() = default;

  // `captured` has the new names of the values that the graph's last inputs stand for.
  Graph Copy(const Graph& graph, std::span<const std::string> captured, int depth) {
    NewNames names(graph);
    const std::span inputs = std::span(graph.inputs).first(graph.inputs.size() - captured.size());
    for (size_t i = 0; i < captured.size(); ++i)
      names.Give(graph.inputs[inputs.size() + i].value, [&] { return captured[i]; });
    GraphBuilder builder(graph.opset, GraphName(graph));
    const std::set<ValueId> moved = NameValues(graph, depth, names);
    for (const Port& input : inputs) {
      input.declared ? builder.AddInput(names[input.value], *CopyType(input.declared))
                     : builder.AddUntypedInput(names[input.value]);
    }
    for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
      if (graph.values[id].constant.present() && !moved.contains(id))
        builder.AddConstant(names[id], graph.values[id].constant);
    }
    for (const Node& node : graph.nodes) {
      if (!moved.contains(node.output(0))) CopyNode(node, names, depth, builder);
    }
    for (const Port& output : graph.outputs) {
      std::string name = names[output.value];
      // In ONNX, a subgraph's output must be a value of its own.
      if (depth > 0 && moved.contains(output.value)) {
        const std::string outer = std::exchange(name, UnusedName(name));
        builder.AddNode("Identity", {outer}, {name});
      }
      builder.AddOutput(name, CopyType(output.declared));
    }
    return builder.Build();
  }

 protected:
  // Names every value that has no name yet. Returns the constants that the copy is to leave out.
  virtual std::set<ValueId> NameValues(const Graph& graph, int depth, NewNames& names) = 0;
  virtual std::string GraphName(const Graph& graph) = 0;
  virtual std::string NodeName(const Node& node) = 0;
  virtual std::string DimensionName(const std::string& symbol) = 0;
  virtual std::string UnusedName(const std::string& like) = 0;

 private:
  void CopyNode(const Node& node, const NewNames& names, int depth, GraphBuilder& builder) {
    const std::span inputs(node.inputs);
    Attributes attributes = node.attributes;
    for (const auto& [name, subgraph] : SubgraphsOf(node))
      attributes.find(name)->second = std::make_shared<const Graph>(
          Copy(*subgraph, names[inputs.last(node.captures)], depth + 1));
    builder.AddNode(node.op, names[inputs.first(node.own_inputs())], names[node.outputs],
                    std::move(attributes), NodeName(node));
  }

  std::optional<DeclaredType> CopyType(const std::optional<DeclaredType>& type) {
    if (!type) return std::nullopt;
    DeclaredType copy{.dtype = type->dtype, .kind = type->kind};
    if (!type->dims) return copy;
    copy.dims.emplace();
    for (const DeclaredDim& dim : *type->dims)
      copy.dims->push_back({dim.size, dim.symbol.empty() ? "" : DimensionName(dim.symbol)});
    return copy;
  }
};

// Returns the value of a Constant node, or an absent tensor for any other node.
Tensor ConstantOf(const Node& node) {
  if (node.op != "Constant" || node.attributes.size() != 1 || node.outputs.size() != 1) return {};
  const Attribute& value = node.attributes.begin()->second;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* real = std::get_if<float>(&value))
    return Tensor::From<float>({}, {*real}).value();
  if (const auto* whole = std::get_if<int64_t>(&value))
    return Tensor::From<int64_t>({}, {*whole}).value();
  if (const auto* reals = std::get_if<std::vector<float>>(&value))
    return Tensor::From({std::ssize(*reals)}, std::span(*reals)).value();
  if (const auto* wholes = std::get_if<std::vector<int64_t>>(&value))
    return Tensor::From({std::ssize(*wholes)}, std::span(*wholes)).value();
  return {};
}

// Takes the weights out of a graph, and keeps all other names.
class WeightMover final : public GraphCopier {
 public:
  explicit WeightMover(const Graph& model) : taken_(NamesIn(model)), shapes_(model) {}

  // The weights, in the order in which they were found.
  const std::vector<std::pair<std::string, Tensor>>& weights() const { return weights_; }

 private:
  std::set<ValueId> NameValues(const Graph& graph, int depth, NewNames& names) override {
    const Uses uses(graph);
    std::set<ValueId> moved;
    const auto move_if_data = [&](ValueId id, const Tensor& tensor) {
      if (id == kNoValue || !tensor.present()) return;
      const std::string& name = graph.values[id].name;
      if (uses.count(id) > 0 && shapes_.Contains(name, tensor.type())) return;
      moved.insert(id);
      // Two subgraphs may use one name for different weights.
      names.Give(id, [&] { return depth == 0 ? name : UnusedName(name); });
      if (uses.count(id) > 0) weights_.emplace_back(names[id], tensor);
    };
    for (ValueId id = 0; id < std::ssize(graph.values); ++id)
      move_if_data(id, graph.values[id].constant);
    for (const Node& node : graph.nodes) move_if_data(node.output(0), ConstantOf(node));
    for (ValueId id = 0; id < std::ssize(graph.values); ++id)
      names.Give(id, [&] { return graph.values[id].name; });
    return moved;
  }
  std::string GraphName(const Graph& graph) override { return graph.name; }
  std::string NodeName(const Node& node) override { return node.name; }
  std::string DimensionName(const std::string& symbol) override { return symbol; }
  std::string UnusedName(const std::string& like) override {
    for (int number = 1;; ++number) {
      if (const auto [name, is_new] = taken_.insert(absl::StrCat(like, "_", number)); is_new)
        return *name;
    }
  }

  std::set<std::string> taken_;
  const ShapeOperands shapes_;
  std::vector<std::pair<std::string, Tensor>> weights_;
};

// Inputs become x0, x1, ..., weights w0, results t0, other constants c0, and dimensions n0.
class Renamer final : public GraphCopier {
 public:
  explicit Renamer(const ByName<CaseTensor>& data) : data_(data) {}

  // Returns tensors for the outermost graph's inputs under the new names. Other names stay.
  ByName<CaseTensor> Renamed(const ByName<CaseTensor>& tensors) const {
    ByName<CaseTensor> renamed;
    for (const auto& [name, tensor] : tensors)
      renamed[input_names_.contains(name) ? input_names_.at(name) : name] = tensor;
    return renamed;
  }

 private:
  std::string Next(char letter) { return absl::StrCat(std::string(1, letter), counts_[letter]++); }

  std::set<ValueId> NameValues(const Graph& graph, int depth, NewNames& names) override {
    for (const Port& input : graph.inputs) {
      const auto data = depth == 0 ? data_.find(input.name) : data_.end();
      const bool is_weight = data != data_.end() && data->second.constant;
      names.Give(input.value, [&] { return Next(is_weight ? 'w' : 'x'); });
      if (depth == 0) input_names_[input.name] = names[input.value];
    }
    for (const Node& node : graph.nodes) {
      for (const ValueId id : node.outputs) names.Give(id, [&] { return Next('t'); });
    }
    for (ValueId id = 0; id < std::ssize(graph.values); ++id)
      names.Give(id, [&] { return Next('c'); });
    return {};
  }
  std::string GraphName(const Graph& /*graph*/) override { return "g"; }
  std::string NodeName(const Node& /*node*/) override { return ""; }
  std::string DimensionName(const std::string& symbol) override {
    std::string& name = dimensions_[symbol];
    if (name.empty()) name = Next('n');
    return name;
  }
  std::string UnusedName(const std::string& /*like*/) override { return Next('t'); }

  const ByName<CaseTensor>& data_;
  ByName<std::string> input_names_;
  ByName<std::string> dimensions_;
  std::map<char, int> counts_;
};

}  // namespace

void ForEachGraph(const Graph& graph, absl::FunctionRef<void(const Graph&)> visit) {
  visit(graph);
  for (const Node& node : graph.nodes) {
    for (const auto& [name, subgraph] : SubgraphsOf(node))
      ForEachGraph(WithNamedCaptures(graph, node, *subgraph), visit);
  }
}

std::set<std::string> NamesIn(const Graph& graph) {
  std::set<std::string> names;
  ForEachGraph(graph, [&](const Graph& part) {
    names.insert(part.name);
    for (const Value& value : part.values) names.insert(value.name);
    for (const Node& node : part.nodes) names.insert(node.name);
    for (const std::vector<Port>* ports : {&part.inputs, &part.outputs}) {
      for (const Port& port : *ports) {
        if (!port.declared || !port.declared->dims) continue;
        for (const DeclaredDim& dim : *port.declared->dims) names.insert(dim.symbol);
      }
    }
  });
  names.erase("");
  return names;
}

ShapeOperands::ShapeOperands(const Graph& graph) {
  const std::shared_ptr<const Registry> registry = RegistryUnderTest();
  ForEachGraph(graph, [&](const Graph& part) {
    for (const Port& output : part.outputs) read_as_data_.emplace(part.NameOf(output.value));
    for (const Node& node : part.nodes) {
      const OpDef* const op = registry->FindOp(node.op);
      for (size_t index = 0; index < node.own_inputs(); ++index) {
        if (op == nullptr || op->RoleOf(index) != Role::kShape)
          read_as_data_.emplace(part.NameOf(node.inputs[index]));
      }
    }
  });
}

bool ShapeOperands::Contains(std::string_view name, const TensorType& type) const {
  return IsSmallIndexType(type) && !read_as_data_.contains(name);
}

CaseGraph WithWeightsAsData(const Graph& model) {
  WeightMover mover(model);
  CaseGraph source{mover.Copy(model, {}, 0)};
  Graph& graph = source.graph;
  ByName<ValueId> ids;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) ids[graph.values[id].name] = id;
  for (const auto& [name, weight] : mover.weights()) {
    graph.inputs.push_back({name, ids.at(name), DeclaredType::Exactly(weight.type())});
    source.data[name] = {.type = weight.type(), .literal = weight, .constant = true};
  }
  return source;
}

void Anonymize(Case& c, const std::string& graph) {
  CaseGraph& source = c.graphs.at(graph);
  // Sorting makes the generated numbers follow the order in which the nodes read the inputs.
  Graph sorted = source.graph;
  std::map<ValueId, size_t> first_read;
  for (const Node& node : sorted.nodes) {
    for (const ValueId id : node.inputs) first_read.emplace(id, first_read.size());
  }
  std::ranges::stable_sort(sorted.inputs, {}, [&](const Port& input) {
    return first_read.contains(input.value) ? first_read.at(input.value) : first_read.size();
  });
  Renamer renamer(source.data);
  source.graph = renamer.Copy(sorted, {}, 0);
  source.data = renamer.Renamed(source.data);
  c.EditEachStep([&](Step& step) {
    auto* const inputs = step.Find<ByName<CaseTensor>>(StepField::Role::kInputs);
    if (inputs != nullptr && c.GraphOf(step) == graph) *inputs = renamer.Renamed(*inputs);
  });
}

bool IsGeneratedName(std::string_view name) {
  const std::vector<std::string_view> parts = absl::StrSplit(name, '/');
  return name == "g" || std::ranges::all_of(parts, [](std::string_view part) {
           return part.size() > 1 && absl::StrContains("xwtcn", part[0]) &&
                  std::ranges::all_of(part.substr(1), absl::ascii_isdigit);
         });
}

}  // namespace temper
