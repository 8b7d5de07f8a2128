#include "repro/case/onnx/local_functions.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"

#include "runtime/base/limits.h"

namespace temper {
namespace {

bool HasAttribute(const google::protobuf::RepeatedPtrField<onnx::AttributeProto>& attributes,
                  const std::string& name) {
  return std::ranges::count(attributes, name, &onnx::AttributeProto::name) > 0;
}

// Returns a name that the function has no attribute of yet. Other functions use the same names.
std::string NewAttributeName(const onnx::FunctionProto& function, const std::string& suggestion,
                             Random& random) {
  std::string name = random.OneIn(2) ? suggestion : random.OneOf({"a", "axis", "value"});
  while (HasAttribute(function.attribute_proto(), name) ||
         std::ranges::count(function.attribute(), name) > 0)
    name += 'a';
  return name;
}

void MakeReference(onnx::AttributeProto& attribute, const std::string& target) {
  const std::string name = attribute.name();
  const onnx::AttributeProto::AttributeType type = attribute.type();
  attribute.Clear();
  attribute.set_name(name);
  attribute.set_type(type);
  attribute.set_ref_attr_name(target);
}

// Gives the attribute another value of its type. A sparse tensor is not supported.
void ChangeValue(onnx::AttributeProto& attribute) {
  using Proto = onnx::AttributeProto;
  if (attribute.type() == Proto::INT) attribute.set_i(attribute.i() ^ 1);
  if (attribute.type() == Proto::FLOAT) attribute.set_f(attribute.f() == 2 ? 3 : 2);
  if (attribute.type() == Proto::STRING) attribute.set_s("other");
  if (attribute.type() == Proto::INTS) attribute.add_ints(1);
  if (attribute.type() == Proto::FLOATS) attribute.add_floats(1);
  if (attribute.type() == Proto::STRINGS) attribute.add_strings("other");
  if (attribute.type() != Proto::TENSOR) return;
  attribute.mutable_t()->Clear();
  attribute.mutable_t()->set_data_type(onnx::TensorProto::FLOAT);
  attribute.mutable_t()->add_float_data(2);
}

void AddUnbound(onnx::NodeProto& node, const std::string& name,
                onnx::AttributeProto::AttributeType type, const OpenFunction& function,
                Random& random) {
  const std::string target = NewAttributeName(function.proto, name, random);
  function.proto.add_attribute(target);
  onnx::AttributeProto& reference = *node.add_attribute();
  reference.set_name(name);
  reference.set_type(type);
  reference.set_ref_attr_name(target);
}

bool IsOnnxDomain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

bool AreTheSameIn(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, int opset,
                  int other) {
  return std::ranges::all_of(nodes, [&](const onnx::NodeProto& node) {
    return (!IsOnnxDomain(node.domain()) ||
            onnx::OpSchemaRegistry::Schema(node.op_type(), opset) ==
                onnx::OpSchemaRegistry::Schema(node.op_type(), other)) &&
           std::ranges::all_of(node.attribute(), [&](const onnx::AttributeProto& attribute) {
             return AreTheSameIn(attribute.g().node(), opset, other);
           });
  });
}

}  // namespace

onnx::FunctionProto& AddLocalFunction(onnx::ModelProto& model, onnx::NodeProto& call,
                                      Random& random) {
  call.set_op_type(random.OneOf({"F", "F", "F", "F1", "Relu", "Constant"}));
  call.set_domain(random.OneOf({"local", "local", "com.example.local"}));
  const auto is_called = [&](const onnx::FunctionProto& other) {
    return other.name() == call.op_type() && other.domain() == call.domain() &&
           other.overload() == call.overload();
  };
  if (std::ranges::any_of(model.functions(), is_called))
    call.set_overload(absl::StrCat(model.functions_size()));
  onnx::FunctionProto& function = *model.add_functions();
  function.set_name(call.op_type());
  function.set_domain(call.domain());
  if (call.has_overload()) function.set_overload(call.overload());
  return function;
}

void ReferToAttributes(onnx::NodeProto& node, const OpenFunction& function, Random& random) {
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g() || attribute.has_ref_attr_name() || random.OneIn(3)) continue;
    const std::string name = NewAttributeName(function.proto, attribute.name(), random);
    const bool has_default = !random.OneIn(3);
    const bool is_given = !has_default || (!attribute.has_sparse_tensor() && random.OneIn(2));
    if (is_given) (*function.call.add_attribute() = attribute).set_name(name);
    if (has_default) {
      onnx::AttributeProto& fallback = *function.proto.add_attribute_proto() = attribute;
      fallback.set_name(name);
      if (is_given) ChangeValue(fallback);
    } else {
      function.proto.add_attribute(name);
    }
    MakeReference(attribute, name);
  }
}

void AddUnboundReference(onnx::NodeProto& node, int opset, const OpenFunction& function,
                         Random& random) {
  const onnx::OpSchema* const schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset);
  if (schema == nullptr || !IsOnnxDomain(node.domain())) return;
  // The schema's own table has no fixed order.
  std::map<std::string, onnx::AttributeProto::AttributeType> absent;
  for (const auto& [name, attribute] : schema->attributes()) {
    if (!HasAttribute(node.attribute(), name)) absent.emplace(name, attribute.type);
  }
  if (absent.empty()) return;
  const auto& [name, type] = *std::next(absent.begin(), random.Index(absent.size()));
  AddUnbound(node, name, type, function, random);
}

void AddUnboundReferences(onnx::NodeProto& node, const onnx::FunctionProto& callee,
                          const OpenFunction& function, Random& random) {
  for (const onnx::AttributeProto& fallback : callee.attribute_proto()) {
    if (!HasAttribute(node.attribute(), fallback.name()) && random.OneIn(2))
      AddUnbound(node, fallback.name(), fallback.type(), function, random);
  }
}

void FinishLocalFunctions(onnx::ModelProto& model, int opset, Random& random) {
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    *function.mutable_opset_import() = model.opset_import();
    const int other = std::clamp<int>(opset + random.Between(-2, 2), kMinOpset, kMaxOpset);
    if (!AreTheSameIn(function.node(), opset, other)) continue;
    for (onnx::OperatorSetIdProto& imported : *function.mutable_opset_import()) {
      if (IsOnnxDomain(imported.domain())) imported.set_version(other);
    }
  }
  for (int count = model.functions_size(); count > 1; --count)
    model.mutable_functions()->SwapElements(count - 1, random.Index(count));
}

}  // namespace temper
