#include "runtime/passes/shape_program.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

#include "runtime/op/resolve.h"

namespace temper {

void AppendKey(const TensorType& type, std::string& key) {
  key += static_cast<char>(type.dtype());
  key += static_cast<char>(type.kind());
  key += static_cast<char>(type.rank());
  key += AsText(std::as_bytes(std::span(type.dims())));
}

// One call of Run. Its methods return false if the passes must run again.
class ShapeProgram::Runner {
 public:
  Runner(const ShapeProgram& program, const Facts& earlier, const Environment& environment)
      : program_(program), earlier_(earlier), environment_(environment), facts_(earlier) {}

  absl::StatusOr<bool> Run(std::span<const Tensor> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(const bool holds, SetInput(program_.inputs_[i], inputs[i]));
      if (!holds) return false;
    }
    for (const Step& step : program_.steps_) {
      const auto has_changed = [&](int slot) {
        return slot != kNoSlot && facts_[slot] != earlier_[slot];
      };
      if (std::ranges::none_of(step.inputs, has_changed)) continue;
      absl::StatusOr<bool> holds = Take(step);
      if (absl::IsInvalidArgument(holds.status()) || absl::IsUnimplemented(holds.status()))
        return false;
      if (!holds.value_or(false)) return holds;
    }
    return std::ranges::all_of(program_.tests_, [&](const Test& test) {
      return (SizeOf(test.left) == SizeOf(test.right)) == test.are_equal;
    });
  }

  Facts TakeFacts() { return std::move(facts_); }

 private:
  // An operation, and then the facts that it is applied to.
  using Application = absl::InlinedVector<const void*, 6>;

  int64_t SizeOf(const Size& size) const {
    return size.slot == kNoSlot ? size.axis : facts_[size.slot]->type.dims()[size.axis];
  }

  absl::StatusOr<bool> SetInput(int slot, const Tensor& input) {
    if (slot == kNoSlot) return true;
    if (program_.traced_[slot]->elements.present()) {
      if (earlier_[slot]->elements == input) return true;
      ABSL_ASSIGN_OR_RETURN(Tensor copy, input.Clone(&environment_.allocator));
      return Set(slot, std::make_shared<const Fact>(input.type(), std::move(copy)));
    }
    std::string key;
    AppendKey(input.type(), key);
    std::shared_ptr<const Fact>& shared = input_types_[key];
    if (shared == nullptr) shared = std::make_shared<const Fact>(input.type());
    return Set(slot, shared);
  }

  bool Set(int slot, const std::shared_ptr<const Fact>& fact) {
    if (*fact == *earlier_[slot]) return true;
    const TensorType& traced = program_.traced_[slot]->type;
    facts_[slot] = fact;
    return !program_.is_pinned_[slot] && fact->type.kind() == traced.kind() &&
           fact->type.dtype() == traced.dtype() && fact->type.rank() == traced.rank();
  }

  // The layers of a model apply the same operations to the same facts, so only the first computes.
  absl::StatusOr<bool> Take(const Step& step) {
    const Operation& operation = program_.operations_[step.operation];
    Application application = {&operation};
    for (const int slot : step.inputs)
      application.push_back(slot == kNoSlot ? nullptr : facts_[slot].get());
    const auto [results, is_new] = results_.try_emplace(std::move(application));
    if (is_new) {
      ABSL_ASSIGN_OR_RETURN(results->second, Apply(operation, step.inputs));
    }
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (step.outputs[i] != kNoSlot && !Set(step.outputs[i], results->second[i])) return false;
    }
    return true;
  }

  absl::StatusOr<Facts> Apply(const Operation& operation, std::span<const int> slots) const {
    const Graph& names = program_.names_;
    NodeContext context{operation.node, names.opset, std::vector<Operand>(slots.size())};
    for (size_t i = 0; i < slots.size(); ++i) {
      if (slots[i] == kNoSlot) continue;
      const Fact& fact = *facts_[slots[i]];
      context.inputs[i] = {&fact.type, fact.elements.present() ? &fact.elements : nullptr};
    }
    Facts results;
    if (operation.action == Action::kCheckFunction) {
      const OpDef& def = *environment_.registry.FindOp(operation.node.op);
      ABSL_RETURN_IF_ERROR(def.body_fits_any_sizes(context).status());
    } else if (operation.action == Action::kEvaluate) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                            Evaluate(names, context, environment_));
      for (const Tensor& output : outputs)
        results.push_back(std::make_shared<const Fact>(output.type(), output));
    } else {
      ABSL_ASSIGN_OR_RETURN(Resolved resolved, Resolve(names, context, environment_.registry));
      for (TensorType& type : resolved.outputs)
        results.push_back(std::make_shared<const Fact>(std::move(type)));
    }
    return results;
  }

  const ShapeProgram& program_;
  const Facts& earlier_;
  const Environment& environment_;
  Facts facts_;
  absl::flat_hash_map<std::string, std::shared_ptr<const Fact>> input_types_;
  absl::flat_hash_map<Application, Facts> results_;
};

absl::StatusOr<std::optional<Facts>> ShapeProgram::Run(std::span<const Tensor> inputs,
                                                       const Facts& earlier,
                                                       const Environment& environment) const {
  Runner runner(*this, earlier, environment);
  ABSL_ASSIGN_OR_RETURN(const bool holds, runner.Run(inputs));
  return holds ? std::optional(runner.TakeFacts()) : std::nullopt;
}

size_t ShapeProgram::bytes() const {
  return steps_.size() * 2 * sizeof(Step) + operations_.size() * 2 * sizeof(Operation) +
         tests_.size() * sizeof(Test) + traced_.size() * sizeof(Fact);
}

}  // namespace temper
