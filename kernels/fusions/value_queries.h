#pragma once

#include <any>
#include <optional>

#include "runtime/op/dispatch.h"

namespace temper {

// What a fusion may ask about the values of a graph. A fusion runs once, for many shapes, and each
// answer here records what it rests on: the graph is optimized again for shapes that would change
// any answer. So a fusion reads types and constants only through this class, and asks the weakest
// question that serves, as late as it can. Element types and ranks never change.
class ValueQueries {
 public:
  ValueQueries(Graph& graph, const Environment& environment)
      : graph_(graph), environment_(environment) {}

  int opset() const { return graph_.opset; }
  DType DTypeOf(ValueId value) const { return Traced(value).dtype(); }
  int RankOf(ValueId value) const { return Traced(value).rank(); }

  // These rest only on their own answer. A negative axis counts from the end.
  bool HasSize(ValueId value, int axis, int64_t size) const;
  bool SameSize(ValueId a, int axis_a, ValueId b, int axis_b) const;
  bool SameType(ValueId a, ValueId b) const;
  bool IsEmpty(ValueId value) const;
  // Returns whether every axis but the last `except_last` has size 1.
  bool IsAllOnes(ValueId value, int except_last = 0) const;
  // Returns whether the value is an fp32 or fp16 constant with one element, which may follow from
  // shapes.
  bool IsScalar(ValueId value) const;
  // Returns whether the value is a constant that follows from no shape which may change.
  bool IsFixed(ValueId value) const;
  // Returns the element of a scalar that is fixed.
  std::optional<float> FixedScalar(ValueId value) const;

  // These rest on all that they return.
  int64_t SizeOf(ValueId value, int axis) const;
  float ValueOfScalar(ValueId value) const;
  // Returns a list that the node has as an attribute or as an input with Role::kShape.
  std::optional<Dims> IntsOf(const Node& node, std::string_view attribute, size_t input) const;

  // Returns the node's parameters. The caller may use only those that no size can change. Constant
  // inputs count as they are, so those that matter must be fixed.
  template <typename Params>
  Params ParamsOf(const Node& node) const {
    return std::any_cast<Params>(UntypedParamsOf(node));
  }

 protected:
  Graph& graph_;
  const Environment& environment_;

 private:
  const TensorType& Traced(ValueId value) const { return graph_.values[value].type.value(); }
  int Normalized(ValueId value, int axis) const { return axis < 0 ? axis + RankOf(value) : axis; }
  std::any UntypedParamsOf(const Node& node) const;
};

}  // namespace temper
