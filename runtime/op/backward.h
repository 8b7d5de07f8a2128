#pragma once

#include <vector>

#include "runtime/op/registry.h"

namespace temper {

// A value in a gradient. By default it stands for an absent operand.
struct Term {
  bool present() const { return id != kNoValue; }

  Backward* owner = nullptr;
  ValueId id = kNoValue;
};

// What a gradient rule is given: a node with its types, and the means to write its gradient as
// ordinary operators. For y = tanh(x):
//
//   void TanhGradient(Backward& g) { g.Set(0, g.dy() * (1 - g.y() * g.y())); }
//
// An operator may take a list as an attribute or as an input, whatever the opset. Only inputs that
// decide a shape are known as constants. A rule is not called unless a non-empty input wants a
// gradient and a non-empty output has one. The first error stays, and makes later calls do nothing.
class Backward : public NodeContext {
 public:
  // `gradient` is the gradient node, and `forward` the node that it is about.
  Backward(const NodeContext& gradient, NodeContext forward, const Registry& registry);

  template <typename Params>
  const Params& params() const {
    return std::any_cast<const Params&>(resolved_.params);
  }
  bool wants(size_t input) const { return input < wanted_.size() && wanted_[input]; }
  bool has_dy(size_t output) const;

  Term x(size_t input = 0) { return {this, input < inputs.size() ? ports_[input] : kNoValue}; }
  Term y(size_t output = 0) { return {this, ports_[inputs.size() + output]}; }
  // Zeros if the output has none.
  Term dy(size_t output = 0);

  // Takes any float type, and any shape with the input's elements. One that is not set is zeros.
  void Set(size_t input, Term gradient);
  // For the gradient of an input that was broadcast from the shape `aligned`.
  void SetBroadcast(size_t input, Term gradient, const Dims& aligned) {
    Set(input, SumTo(gradient, aligned));
  }
  void Fail(const absl::Status& status) { status_.Update(status); }

  // The results of a function or of control flow have no type.
  std::vector<Term> Ops(std::string_view op, const std::vector<Term>& operands, size_t outputs,
                        Attributes attributes = {}, int captures = 0);
  Term Op(std::string_view op, const std::vector<Term>& operands, Attributes attributes = {}) {
    return Ops(op, operands, 1, std::move(attributes))[0];
  }
  TensorType TypeOf(Term term) const { return graph_.values[term.id].type.value_or(TensorType()); }

  Term Constant(absl::StatusOr<Tensor> tensor);
  Term Filled(DType dtype, const Dims& dims, double value);
  Term Number(Term like, double value) { return Filled(TypeOf(like).dtype(), {}, value); }
  // These four add no node if there is nothing to change.
  Term Cast(Term term, DType dtype);
  Term Reshape(Term term, const Dims& dims);
  Term Expand(Term term, const Dims& dims);
  // Sums over the axes on which `kept`, of the same rank, has 1.
  Term SumTo(Term term, const Dims& kept);

  const Registry& registry() const { return registry_; }

  // Applies the rule, and gives the body of the gradient node.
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
  std::vector<ValueId> ports_;  // As the gradient node's inputs.
  std::vector<bool> wanted_;
  std::vector<Term> results_;
  Resolved resolved_;
  absl::Status status_;
};

// With broadcasting. A number takes the type of the other operand.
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

inline Term Apply(std::string_view op, Term x) { return x.owner->Op(op, {x}); }
inline Term Select(Term condition, Term a, Term b) {
  return a.owner->Op("Where", {condition, a, b});
}
// `term` where the condition holds, and elsewhere 0.
inline Term OnlyWhere(Term condition, Term term) {
  return Select(condition, term, term.owner->Number(term, 0));
}

}  // namespace temper
