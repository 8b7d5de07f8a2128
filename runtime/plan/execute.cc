#include <utility>

#include "runtime/plan/plan.h"

namespace temper {
namespace {

// The values of one run.
class Frame {
 public:
  Frame(const Plan& plan, std::vector<Tensor> inputs)
      : plan_(plan), computed_(plan.graph.values.size()) {
    for (size_t i = 0; i < inputs.size(); ++i)
      computed_[plan.graph.inputs[i].value] = std::move(inputs[i]);
  }

  const Tensor& Get(ValueId id) const {
    const Tensor& constant = plan_.graph.values[id].constant;
    return constant.present() ? constant : computed_[id];
  }

  absl::Status Submit(const Node& node, const Plan::Step& step, Stream& stream,
                      const Environment& environment) {
    std::vector<Tensor> inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool absorbed = step.prepared.kernel->traits.input(i) == KernelTraits::Input::kAbsorbed;
      if (node.inputs[i] != kNoValue && !absorbed) inputs[i] = Get(node.inputs[i]);
    }
    ABSL_ASSIGN_OR_RETURN(
        LaunchBuffers buffers,
        AllocateLaunch(plan_.graph, node, step.prepared, std::move(inputs), environment.allocator));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kNoValue) computed_[node.outputs[i]] = buffers.outputs[i];
    }
    // The work owns its buffers, so their memory is reused only after it has run.
    for (const ValueId id : step.last_uses) computed_[id] = Tensor();
    stream.Enqueue(
        [&graph = plan_.graph, &node, &step, &environment, owned = std::move(buffers)]() mutable {
          return Launch(graph, node, step.prepared, owned, environment);
        });
    return absl::OkStatus();
  }

 private:
  const Plan& plan_;
  std::vector<Tensor> computed_;
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> Execute(const Plan& plan, std::vector<Tensor> inputs,
                                            Stream& stream, const Environment& environment) {
  environment.observer.BeforePlan(plan.graph);
  Frame frame(plan, std::move(inputs));
  absl::Status submitted;
  for (size_t i = 0; i < plan.steps.size() && submitted.ok(); ++i) {
    submitted = frame.Submit(plan.graph.nodes[i], plan.steps[i], stream, environment);
  }
  // Even after a failure: work in the stream refers to the plan.
  ABSL_RETURN_IF_ERROR(stream.Record()->Wait());
  ABSL_RETURN_IF_ERROR(submitted);

  std::vector<Tensor> outputs;
  outputs.reserve(plan.graph.outputs.size());
  for (const Port& output : plan.graph.outputs) outputs.push_back(frame.Get(output.value));
  return outputs;
}

}  // namespace temper
