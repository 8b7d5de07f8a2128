#pragma once

#include <vector>

#include "runtime/op/registry.h"

// Gradient rules. A rule writes the gradient of one operator as a graph of ordinary operators,
// which is then planned, fused and checked like any other. For y = tanh(x):
//
//   void TanhGradient(Backward& g) { g.Set(0, g.dy() * (1 - g.y() * g.y())); }
//
//   registry.AddGradient("Tanh", {TanhGradient});
//
// A rule runs while a graph is planned, once for each node and set of input types. It sees types,
// not elements. Rules for several nodes may run on different threads at once, so a rule must keep
// no state of its own.
namespace temper {

// A value in the graph that a rule builds. It is valid until the rule returns, and only with the
// Backward that made it.
//
// A default Term stands for an optional operand that is left out. It may appear only in the
// operands of Backward::Op and Backward::Ops.
struct Term {
  bool present() const { return id != kNoValue; }

  Backward* owner = nullptr;
  ValueId id = kNoValue;
};

// What a gradient rule is given: the forward node with its attributes and input types, as a
// NodeContext, and the means to add nodes. NodeContext::constant knows the elements only of the
// inputs that decide a shape.
//
// A rule is called only if a non-empty input wants a gradient and a non-empty output has one. It
// need not check for errors as it goes. The first error is kept, later calls return placeholders,
// and compiling the graph fails with that error once the rule has returned.
class Backward : public NodeContext {
 public:
  // The parameters that the operator's `resolve` returned. `Params` must be their type.
  template <typename Params>
  const Params& params() const {
    return std::any_cast<const Params&>(resolved_.params);
  }
  // Whether anything needs the gradient of this input. A rule may skip the work for the others.
  bool wants(size_t input) const { return input < wanted_.size() && wanted_[input]; }
  // Whether this output has a gradient. Unless GradientRule::all_outputs is set, only the first
  // can.
  bool has_dy(size_t output) const;

  // An input or output of the forward node. The term is absent if the node leaves that operand out.
  Term x(size_t input = 0) { return {this, input < inputs.size() ? ports_[input] : kNoValue}; }
  Term y(size_t output = 0) {
    return {this, output < node.outputs.size() ? ports_[inputs.size() + output] : kNoValue};
  }
  // The gradient of an output, or zeros if that output has none.
  Term dy(size_t output = 0);

  // Gives an input its gradient, and does nothing if the input wants none. `gradient` may have any
  // floating-point type, and any shape with the input's number of elements: it is cast and
  // reshaped. An input whose gradient is never set gets zeros.
  void Set(size_t input, Term gradient);
  // As Set, for an input that the operator broadcast. `aligned` is the input's shape, padded with
  // ones to the rank of `gradient`.
  void SetBroadcast(size_t input, Term gradient, const Dims& aligned) {
    Set(input, SumTo(gradient, aligned));
  }
  // Refuses the node, unless `status` is success or an error is kept already. The message need not
  // name the node.
  void Fail(const absl::Status& status) { status_.Update(status); }

  // Adds a node, and returns its `outputs` results. The last `captures` operands go to the node's
  // subgraphs. These count as errors: an unknown operator, too many or too few operands, operand
  // types that the operator refuses, and an attribute of another kind than its OpDef lists.
  //
  // A list that ONNX moved from an attribute to an input, such as ReduceSum's axes, may be given
  // either way in every opset.
  std::vector<Term> Ops(std::string_view op, const std::vector<Term>& operands, size_t outputs,
                        Attributes attributes = {}, int captures = 0);
  // The same for a node with one output.
  Term Op(std::string_view op, const std::vector<Term>& operands, Attributes attributes = {}) {
    return Ops(op, operands, 1, std::move(attributes))[0];
  }
  // Returns a float scalar's type where the type is not known: for an absent term, after an error,
  // and for all that follows from a function or from control flow.
  TensorType TypeOf(Term term) const {
    return term.present() ? graph_.values[term.id].type.value_or(TensorType()) : TensorType();
  }

  // Adds a constant. It takes a StatusOr, so that a rule can pass Tensor::From(...) directly.
  Term Constant(absl::StatusOr<Tensor> tensor);
  // A tensor with `value` in every element.
  Term Filled(DType dtype, const Dims& dims, double value);
  // A scalar in the element type of `like`.
  Term Number(Term like, double value) { return Filled(TypeOf(like).dtype(), {}, value); }

  // The next four add no node if there is nothing to change.
  Term Cast(Term term, DType dtype);
  Term Reshape(Term term, const Dims& dims);
  Term Expand(Term term, const Dims& dims);
  // Undoes a broadcast: sums over the axes on which `kept`, which has the term's rank, is 1.
  Term SumTo(Term term, const Dims& kept);

  const Registry& registry() const { return registry_; }

  // The next two are for the runtime, not for rules. `gradient` is the training.Gradient node, and
  // `forward` the node that it differentiates. `gradient` and `registry` must outlive the object.
  Backward(const NodeContext& gradient, NodeContext forward, const Registry& registry);
  // Applies the operator's rule, and returns the graph that takes the gradient node's place.
  absl::StatusOr<Graph> Build() &&;

 private:
  absl::Status ApplyRule();
  absl::Status DifferentiateBody();
  ValueId GradientPort(size_t output) const {
    return ports_[inputs.size() + node.outputs.size() + output];
  }

  const NodeContext& gradient_;
  const Registry& registry_;
  Graph graph_;
  // The inputs of `graph_`: the forward node's inputs, its outputs, and the outputs' gradients.
  std::vector<ValueId> ports_;
  std::vector<bool> wanted_;   // For each input of the forward node.
  std::vector<Term> results_;  // Likewise.
  Resolved resolved_;
  absl::Status status_;
};

// The operators + - * / < and > add an element-wise node, with broadcasting. A plain number takes
// the element type of the other operand.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TEMPER_TERM_OPERATOR(symbol, op)                                                   \
  inline Term operator symbol(Term a, Term b) { return a.owner->Op(op, {a, b}); }          \
  inline Term operator symbol(Term a, double b) { return a symbol a.owner->Number(a, b); } \
  inline Term operator symbol(double a, Term b) { return b.owner->Number(b, a) symbol b; }
// NOLINTEND(bugprone-macro-parentheses)
TEMPER_TERM_OPERATOR(+, "Add")
TEMPER_TERM_OPERATOR(-, "Sub")
TEMPER_TERM_OPERATOR(*, "Mul")
TEMPER_TERM_OPERATOR(/, "Div")
TEMPER_TERM_OPERATOR(<, "Less")
TEMPER_TERM_OPERATOR(>, "Greater")
#undef TEMPER_TERM_OPERATOR

// Adds a node with one input and no attribute, as in Apply("Exp", x).
inline Term Apply(std::string_view op, Term x) { return x.owner->Op(op, {x}); }
// Takes the element of `a` where the condition holds, and elsewhere that of `b`.
inline Term Select(Term condition, Term a, Term b) {
  return a.owner->Op("Where", {condition, a, b});
}
// Takes the element of `term` where the condition holds, and elsewhere 0.
inline Term OnlyWhere(Term condition, Term term) {
  return Select(condition, term, term.owner->Number(term, 0));
}

}  // namespace temper
