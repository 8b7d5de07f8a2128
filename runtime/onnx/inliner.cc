// Inlines a model's own functions. libonnx has an inliner too, but that drops default attributes,
// and misnames a subgraph's input that is also its output.

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "onnx/defs/schema.h"

#include "runtime/base/limits.h"
#include "runtime/graph/structure.h"
#include "runtime/onnx/proto.h"

namespace temper {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

std::string DomainOf(const auto& proto) {
  return IsDefaultDomain(proto.domain()) ? "" : proto.domain();
}

// Returns the version of ONNX's own domain that a model or function imports, or 0 if it has none.
int64_t OpsetIn(const auto& proto) {
  return std::min<int64_t>(ImportedOpset(proto).value_or(0), kMaxOpset + 1);
}

// Adds each N for which a name in `graph` contains "#N/", as the names that Call::Rename makes do.
void AddCallNumbers(const onnx::GraphProto& graph, absl::flat_hash_set<int>& numbers) {
  const auto add = [&](std::string_view name) {
    for (size_t end = name.find('/'), begin = 0; end != std::string_view::npos;
         begin = end + 1, end = name.find('/', begin)) {
      const std::string_view part = name.substr(begin, end - begin);
      if (int number = 0; absl::SimpleAtoi(part.substr(part.rfind('#') + 1), &number))
        numbers.insert(number);
    }
  };
  for (const onnx::ValueInfoProto& port : graph.input()) add(port.name());
  for (const onnx::TensorProto& weight : graph.initializer()) add(weight.name());
  for (const onnx::SparseTensorProto& weight : graph.sparse_initializer())
    add(weight.values().name());
  for (const onnx::NodeProto& node : graph.node()) {
    std::ranges::for_each(node.output(), add);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) AddCallNumbers(attribute.g(), numbers);
    }
  }
}

// One call of a function that is being inlined. For the main graph, `function` is null.
struct Call {
  // Turns a name in the function's body into the caller's argument, or into a name that is unique
  // to this call, such as "F#3/sum".
  void Rename(std::string& name) const {
    if (function == nullptr || name.empty()) return;
    const auto given = arguments.find(name);
    name = given != arguments.end() ? given->second : prefix + name;
  }

  const onnx::FunctionProto* function = nullptr;
  std::string prefix;
  absl::flat_hash_map<std::string, std::string> arguments;
  // The caller's attributes, whose graphs are rewritten already, and the function's defaults.
  absl::flat_hash_map<std::string, const onnx::AttributeProto*> attributes, defaults;
  int depth = 0;
};

class Inliner {
 public:
  explicit Inliner(const onnx::ModelProto& model)
      : opset_(OpsetIn(model)), room_(kMaxInlinedBytes + 2 * model.ByteSizeLong()) {
    for (const onnx::FunctionProto& function : model.functions())
      functions_[{DomainOf(function), function.name(), function.overload()}] = &function;
    AddCallNumbers(model.graph(), taken_numbers_);
  }

  // Inlines the calls in `graph`, which lies `nesting` subgraphs deep, within the body of `call`.
  absl::Status Rewrite(onnx::GraphProto& graph, const Call& call, int nesting) {
    ABSL_RETURN_IF_ERROR(CheckSubgraphDepth(nesting));
    for (auto* ports : {graph.mutable_input(), graph.mutable_output()}) {
      for (onnx::ValueInfoProto& port : *ports)
        ABSL_RETURN_IF_ERROR(Rename(*port.mutable_name(), call));
    }
    for (onnx::TensorProto& weight : *graph.mutable_initializer())
      ABSL_RETURN_IF_ERROR(Rename(*weight.mutable_name(), call));
    for (onnx::SparseTensorProto& weight : *graph.mutable_sparse_initializer())
      ABSL_RETURN_IF_ERROR(Rename(*weight.mutable_values()->mutable_name(), call));
    Nodes nodes;
    nodes.Swap(graph.mutable_node());
    for (onnx::NodeProto& node : nodes)
      ABSL_RETURN_IF_ERROR(Add(std::move(node), call, nesting, *graph.mutable_node()));
    return absl::OkStatus();
  }

 private:
  // Counts the memory of one more piece of the result against the limit. Functions that each call
  // the next twice would otherwise let a small file grow exponentially.
  absl::Status Charge(size_t bytes) {
    constexpr size_t kOverhead = 64;  // Fixed: part of how kMaxInlinedBytes is counted.
    if (bytes + kOverhead > room_)
      return Invalid("inlining the model's functions adds more than ", kMaxInlinedBytes >> 20,
                     " MiB");
    room_ -= bytes + kOverhead;
    return absl::OkStatus();
  }

  absl::Status Rename(std::string& name, const Call& call) {
    call.Rename(name);
    return call.function != nullptr ? Charge(name.size()) : absl::OkStatus();
  }

  // Replaces references to the function's attributes by the call's values, and rewrites subgraphs.
  absl::Status BindAttributes(onnx::NodeProto& node, const Call& call, int nesting) {
    google::protobuf::RepeatedPtrField<onnx::AttributeProto> written;
    written.Swap(node.mutable_attribute());
    for (onnx::AttributeProto& attribute : written) {
      const bool is_reference = call.function != nullptr && !attribute.ref_attr_name().empty();
      const bool is_given = is_reference && call.attributes.contains(attribute.ref_attr_name());
      if (is_reference) {
        const auto& values = is_given ? call.attributes : call.defaults;
        const auto value = values.find(attribute.ref_attr_name());
        if (value == values.end()) continue;
        ABSL_RETURN_IF_ERROR(Charge(value->second->ByteSizeLong()));
        const std::string name = attribute.name();
        (attribute = *value->second).set_name(name);
      }
      if (attribute.has_g() && !is_given)
        ABSL_RETURN_IF_ERROR(Rewrite(*attribute.mutable_g(), call, nesting + 1));
      node.mutable_attribute()->Add(std::move(attribute));
    }
    return absl::OkStatus();
  }

  // An inlined node runs under the model's opset, so its operator must be the same in both.
  absl::Status CheckOpset(const onnx::NodeProto& node, const onnx::FunctionProto& function) const {
    const int64_t own = OpsetIn(function);
    const auto schema = [&](int64_t opset) {
      return onnx::OpSchemaRegistry::Schema(node.op_type(), static_cast<int>(opset));
    };
    if (own == 0 || own == opset_ || !DomainOf(node).empty() || schema(own) == schema(opset_))
      return absl::OkStatus();
    return WithDetails(Unsupported("function '", function.name(), "': ", node.op_type(),
                                   " differs between its opset ", own, " and the model's ", opset_),
                       DetailsOfNode(node));
  }

  // Appends `node` to `result`, or the body of the function that it calls.
  absl::Status Add(onnx::NodeProto node, const Call& call, int nesting, Nodes& result) {
    for (auto* names : {node.mutable_input(), node.mutable_output()}) {
      for (std::string& name : *names) ABSL_RETURN_IF_ERROR(Rename(name, call));
    }
    ABSL_RETURN_IF_ERROR(BindAttributes(node, call, nesting));
    const auto called = functions_.find({DomainOf(node), node.op_type(), node.overload()});
    if (called != functions_.end())
      return AddBody(node, *called->second, call.depth + 1, nesting, result);
    if (call.function != nullptr) {
      ABSL_RETURN_IF_ERROR(CheckOpset(node, *call.function));
      // Errors then go by the name of the node's output, which also says which call it is in.
      node.clear_name();
    }
    result.Add(std::move(node));
    return absl::OkStatus();
  }

  absl::Status AddBody(const onnx::NodeProto& node, const onnx::FunctionProto& function, int depth,
                       int nesting, Nodes& result) {
    if (depth > kMaxCallDepth)
      return Invalid("the model's functions are recursive, or nest more than ", kMaxCallDepth,
                     " deep");
    if (node.input_size() > function.input_size() || node.output_size() > function.output_size())
      return WithDetails(
          Invalid("a call of '", function.name(), "' has more inputs or outputs than the function"),
          DetailsOfNode(node));
    ABSL_RETURN_IF_ERROR(Charge(function.ByteSizeLong()));
    while (taken_numbers_.contains(calls_ + 1)) ++calls_;
    Call call{.function = &function,
              .prefix = absl::StrCat(function.name(), "#", ++calls_, "/"),
              .depth = depth};
    for (int i = 0; i < function.input_size(); ++i)
      call.arguments[function.input(i)] = i < node.input_size() ? node.input(i) : "";
    for (const onnx::AttributeProto& attribute : node.attribute())
      call.attributes[attribute.name()] = &attribute;
    for (const onnx::AttributeProto& attribute : function.attribute_proto())
      call.defaults[attribute.name()] = &attribute;
    for (const onnx::NodeProto& inner : function.node())
      ABSL_RETURN_IF_ERROR(Add(inner, call, nesting, result));
    for (int i = 0; i < node.output_size(); ++i) {
      if (node.output(i).empty()) continue;
      onnx::NodeProto& copy = *result.Add();
      copy.set_op_type("Identity");
      copy.add_output(node.output(i));
      ABSL_RETURN_IF_ERROR(Rename(*copy.add_input() = function.output(i), call));
    }
    return absl::OkStatus();
  }

  const int64_t opset_;
  size_t room_;  // The bytes that inlining may still add.
  int calls_ = 0;
  absl::flat_hash_set<int> taken_numbers_;  // No call gets these, so that its names are new.
  std::map<std::tuple<std::string, std::string, std::string>, const onnx::FunctionProto*>
      functions_;
};

}  // namespace

absl::Status InlineLocalFunctions(onnx::ModelProto& model) {
  if (model.functions().empty()) return absl::OkStatus();
  const bool has_opset = OpsetIn(model) != 0;
  for (const onnx::FunctionProto& function : model.functions()) {
    if (!has_opset && OpsetIn(function) > OpsetIn(model))
      model.add_opset_import()->set_version(OpsetIn(function));
  }
  return Inliner(model).Rewrite(*model.mutable_graph(), {}, 0);
}

}  // namespace temper
