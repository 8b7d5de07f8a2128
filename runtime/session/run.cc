#include "runtime/session/run.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"

#include "runtime/gpu/transfers.h"
#include "runtime/op/composite.h"
#include "runtime/passes/optimize.h"

namespace temper {
namespace {

// Launches a node whose inputs, with their elements, are all on the host.
absl::StatusOr<std::vector<Tensor>> RunBetweenPlans(const Graph& graph, const Node& node,
                                                    std::span<const Tensor> inputs, KernelTier tier,
                                                    Environment environment) {
  environment.gpu = nullptr;
  NodeContext context = ContextOf(node, graph.opset, inputs);
  const OpDef& def = *environment.registry.FindOp(node.op);
  if (def.is_composite()) return Evaluate(graph, context, environment);
  // A kernel would pack data that it took for constant.
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (def.RoleOf(i) != Role::kShape) context.inputs[i].constant = nullptr;
  }
  ABSL_ASSIGN_OR_RETURN(PreparedKernel prepared, Prepare(graph, context, tier, environment));
  if (prepared.kernel->traits.layout != Layout::kPlain) {
    ABSL_ASSIGN_OR_RETURN(prepared, Prepare(graph, context, KernelTier::kReference, environment));
  }
  std::vector<Tensor> outputs(node.outputs.size());
  Buffer scratch;
  ABSL_RETURN_IF_ERROR(Launch(graph, node, prepared, {inputs, outputs, scratch}, environment));
  return outputs;
}

// Replaces each input that does not suit the kernels by a copy that does. A misaligned view stays
// on their GPU, and a tensor on any other GPU comes to the host.
absl::Status AdmitInputs(const Executable& executable, std::span<Tensor> inputs) {
  const Compilation& compilation = executable.compilation();
  for (Tensor& input : inputs) {
    if (compilation.SuitsKernels(input)) continue;
    const bool stays = Gpu::Of(input.buffer()) == compilation.kernel_gpu;
    ABSL_ASSIGN_OR_RETURN(input, compilation.CopyForKernels(input, /*prefers_gpu=*/stays));
  }
  return absl::OkStatus();
}

// Runs an executable, by taking its segments and calls in turn. A loop starts one Run many times.
class Run {
 public:
  explicit Run(const Executable& executable, std::span<const Destination> destinations = {})
      : executable_(executable),
        environment_(executable.compilation().environment()),
        destinations_(destinations),
        slots_(executable.slots()) {}

  void Start(std::vector<Tensor> inputs) {
    if (std::exchange(next_part_, 0) > 0) last_plans_.resize(executable_.parts().size());
    for (size_t i = 0; i < inputs.size(); ++i)
      Store(executable_.input_slots()[i], std::move(inputs[i]));
  }

  // Runs within the calling task. The outputs may share elements with inputs, constants and each
  // other.
  absl::StatusOr<std::vector<Tensor>> RunNested(std::vector<Tensor> inputs, TaskContext& context) {
    Start(std::move(inputs));
    ABSL_RETURN_IF_ERROR(Advance(context, /*may_split=*/false).status());
    absl::StatusOr<std::vector<Tensor>> outputs = SharedOutputs();
    for (const Executable::Output& output : executable_.outputs()) Store(output.slot, Tensor());
    return outputs;
  }

  // Runs all that is left. It stops before the nodes of a plan whose strands `context` would split
  // into tasks, if `may_split` is set, and then returns that plan. Otherwise it returns null.
  absl::StatusOr<const Plan*> Advance(TaskContext& context, bool may_split) {
    if (frame_) ABSL_RETURN_IF_ERROR(EndSegment(context));
    while (next_part_ < executable_.parts().size()) {
      const Executable::Part& part = executable_.parts()[next_part_++];
      if (const auto* const call = std::get_if<std::unique_ptr<BoundCall>>(&part)) {
        ABSL_RETURN_IF_ERROR(RunCall(**call, context));
        continue;
      }
      ABSL_RETURN_IF_ERROR(BeginSegment(*std::get<std::unique_ptr<SegmentPlanner>>(part)));
      if (may_split && context.ShouldSplit(plan_->strands.size())) return plan_;
      ABSL_RETURN_IF_ERROR(
          RunNodes(std::views::iota(0, static_cast<int>(plan_->planned_nodes.size())), context));
      ABSL_RETURN_IF_ERROR(EndSegment(context));
    }
    return nullptr;
  }

  // Several threads may call this at once, for different strands.
  absl::Status RunNodes(const auto& nodes, const TaskContext& context) {
    for (const int node : nodes) {
      ABSL_RETURN_IF_ERROR(context.Check());
      ABSL_RETURN_IF_ERROR(frame_->RunNode(node, context.sequence(), environment_));
    }
    return absl::OkStatus();
  }

  // Returns the outputs of the ended run. They may share elements with inputs, constants and each
  // other.
  absl::StatusOr<std::vector<Tensor>> SharedOutputs() const {
    std::vector<Tensor> outputs;
    outputs.reserve(executable_.outputs().size());
    for (const Executable::Output& output : executable_.outputs()) {
      outputs.push_back(output.slot == kNoSlot ? output.constant : slots_[output.slot].tensor);
      ABSL_RETURN_IF_ERROR(CheckOutputDType(output.port, outputs.back().type()));
    }
    return outputs;
  }

  // Returns the outputs of the ended run, each in its destination or in memory of its own.
  // The last `kept` stay where they were computed.
  absl::StatusOr<std::vector<Tensor>> TakeOwnOutputs(Residence residence, size_t kept = 0) {
    ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, SharedOutputs());
    OutputDelivery delivery(environment_);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto& [port, slot, constant, type] = executable_.outputs()[i];
      const bool is_own = slot != kNoSlot && std::exchange(slots_[slot].is_own, false);
      const Destination destination = destinations_.empty() ? Destination() : destinations_[i];
      if (destination.tensor.present() && !destination.follows_input) {
        ABSL_RETURN_IF_ERROR(delivery.Bind(port.name, destination.tensor, outputs[i]));
      } else {
        ABSL_RETURN_IF_ERROR(delivery.Place(
            i + kept < outputs.size() ? residence : Residence::kWhereComputed,
            is_own || outputs[i].buffer().data == destination.tensor.buffer().data, outputs[i]));
      }
    }
    ABSL_RETURN_IF_ERROR(delivery.Finish());
    slots_.clear();
    return outputs;
  }

 private:
  struct Slot {
    Tensor tensor;
    bool is_own = false;  // No input, constant or other slot of this kind has its elements.
  };

  absl::Status MoveToHost(std::span<Tensor> tensors,
                          absl::FunctionRef<bool(size_t)> is_needed) const {
    return temper::MoveToHost(tensors, environment_.gpu, environment_.allocator, is_needed);
  }

  void Store(int slot, Tensor tensor, bool is_own = false) {
    if (slot != kNoSlot) slots_[slot] = {std::move(tensor), is_own};
  }
  Tensor Read(const SlotRead& read) {
    Tensor& tensor = slots_[read.slot].tensor;
    if (read.is_last) return std::move(tensor);
    return tensor;
  }

  absl::StatusOr<std::shared_ptr<const SegmentPlan>> PlanFor(const SegmentPlanner& planner,
                                                             std::span<Tensor> inputs) {
    ABSL_RETURN_IF_ERROR(planner.MakeKey(inputs, key_));
    if (last_plans_.empty()) return planner.PlanFor(inputs, key_);
    auto& [last_key, last_plan] = last_plans_[next_part_ - 1];
    if (last_plan == nullptr || last_key != key_) {
      last_plan = nullptr;  // It may have to give way.
      ABSL_ASSIGN_OR_RETURN(last_plan, planner.PlanFor(inputs, key_));
      last_key = key_;
    }
    return last_plan;
  }

  absl::Status BeginSegment(const SegmentPlanner& planner) {
    segment_ = &planner.segment();
    std::vector<Tensor> inputs;
    inputs.reserve(segment_->inputs.size());
    for (const SlotRead& read : segment_->inputs) inputs.push_back(Read(read));
    ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const SegmentPlan> plan, PlanFor(planner, inputs));
    plan_ = plan.get();
    ABSL_RETURN_IF_ERROR(MoveToHost(inputs, [&](size_t i) -> bool {
      return plan_->read_on_host[plan_->graph.inputs[i].value];
    }));
    ABSL_ASSIGN_OR_RETURN(frame_,
                          Frame::Make(std::move(plan), std::move(inputs), environment_.allocator));
    for (size_t i = 0; !destinations_.empty() && Rest() == nullptr && i < segment_->outputs.size();
         ++i) {
      const int output = executable_.OutputIn(segment_->outputs[i]);
      if (output >= 0 && executable_.compilation().SuitsKernels(destinations_[output].tensor))
        frame_->Offer(i, destinations_[output]);
    }
    environment_.observer.BeforePlan(*plan_);
    return absl::OkStatus();
  }

  const Executable* Rest() const {
    return plan_->family != nullptr ? plan_->family->rest.get() : nullptr;
  }

  absl::Status EndSegment(TaskContext& context) {
    std::vector<Tensor> outputs = frame_->TakeOutputs();
    const Executable* const rest = Rest();
    if (rest != nullptr) {
      ABSL_ASSIGN_OR_RETURN(outputs, Run(*rest).RunNested(std::move(outputs), context));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      Store(segment_->outputs[i], std::move(outputs[i]),
            rest == nullptr && plan_->output_writers[i] >= 0);
    }
    frame_.reset();
    return absl::OkStatus();
  }

  absl::Status RunCall(const BoundCall& call, TaskContext& context) {
    ABSL_RETURN_IF_ERROR(context.Check());
    const Node& node = call.graph.nodes[0];
    std::vector<Tensor> inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue) continue;
      inputs[i] = call.inputs[i].slot != kNoSlot ? Read(call.inputs[i])
                                                 : call.graph.values[node.inputs[i]].constant;
    }
    // Only the subgraphs read the captured values.
    ABSL_RETURN_IF_ERROR(MoveToHost(inputs, [&](size_t i) { return i < node.own_inputs(); }));
    const LazySubgraph* source = nullptr;
    std::shared_ptr<const Executable> subgraph;
    std::optional<Run> inner;
    const OpDef* const def =
        call.subgraphs.empty() ? nullptr : environment_.registry.FindOp(node.op);
    const auto run = [&](std::string_view attribute,
                         std::vector<Tensor> given) -> absl::StatusOr<std::vector<Tensor>> {
      ABSL_RETURN_IF_ERROR(context.Check());
      ABSL_RETURN_IF_ERROR(environment_.observer.BeforeSubgraph(call.graph, node, *def));
      const absl::Cleanup end = [&] { environment_.observer.AfterSubgraph(); };
      if (const LazySubgraph& wanted = call.subgraphs.find(attribute)->second; &wanted != source) {
        inner.reset();
        ABSL_ASSIGN_OR_RETURN(subgraph, wanted.Get());
        inner.emplace(*subgraph);
        source = &wanted;
      }
      ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> results,
                            inner->RunNested(std::move(given), context));
      // If passes its branch's results on unread.
      ABSL_RETURN_IF_ERROR(MoveToHost(results, [&](size_t) { return node.op != "If"; }));
      return results;
    };
    ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                          call.subgraphs.empty()
                              ? RunBetweenPlans(call.graph, node, inputs,
                                                executable_.compilation().kernels, environment_)
                              : RunControlFlow(call.graph, node, inputs, environment_, run));
    for (size_t i = 0; i < outputs.size(); ++i) {
      // The inputs and the subgraph's constants are still held, so an output that is one is shared.
      // The items of a sequence may be shared even if the sequence is not.
      const bool is_own =
          outputs[i].buffer().data.use_count() == 1 && outputs[i].kind() != ValueKind::kSequence;
      Store(call.outputs[i], std::move(outputs[i]), is_own);
    }
    return absl::OkStatus();
  }

  const Executable& executable_;
  const Environment environment_;
  const std::span<const Destination> destinations_;
  std::vector<Slot> slots_;
  size_t next_part_ = 0;
  std::string key_;
  // From the second start on, each segment's latest plan with its key. That spares the cache's
  // lock.
  std::vector<std::pair<std::string, std::shared_ptr<const SegmentPlan>>> last_plans_;
  // These are set while a segment runs. The frame owns the plan.
  const Segment* segment_ = nullptr;
  const SegmentPlan* plan_ = nullptr;
  std::optional<Frame> frame_;
};

// A run that may spread the strands of its plans over tasks, which share its ownership.
class RunJob : public std::enable_shared_from_this<RunJob> {
 public:
  RunJob(std::shared_ptr<const Executable> executable, std::vector<Tensor> inputs,
         RunTargets targets)
      : executable_(std::move(executable)),
        targets_(std::move(targets)),
        run_(*executable_, targets_.destinations) {
    run_.Start(std::move(inputs));
  }

  absl::Status Advance(TaskContext& context) {
    ABSL_ASSIGN_OR_RETURN(const Plan* const unfinished, run_.Advance(context, /*may_split=*/true));
    if (unfinished != nullptr) {
      Split(*unfinished, context);
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(
        std::vector<Tensor> outputs,
        run_.TakeOwnOutputs(targets_.residence,
                            targets_.state != nullptr ? targets_.state->size() : 0));
    if (targets_.state != nullptr) {
      const auto first = outputs.end() - std::ssize(*targets_.state);
      std::move(first, outputs.end(), targets_.state->begin());
      outputs.erase(first, outputs.end());
    }
    *targets_.outputs = std::move(outputs);
    DropOutputsIfCancelled(context);
    return absl::OkStatus();
  }

 private:
  // The future of a run that is cancelled at its very end would hold outputs that none can get.
  void DropOutputsIfCancelled(TaskContext& context) const {
    context.OnJobFailure([stored = std::weak_ptr(targets_.outputs)] {
      if (const std::shared_ptr<std::vector<Tensor>> outputs = stored.lock()) outputs->clear();
    });
  }

  // Adds a task for each strand, which writes a resource of its own. A last task reads all those
  // resources, and so continues the run when every strand has finished.
  void Split(const Plan& plan, TaskContext& context) {
    const auto first_stream = static_cast<uint32_t>(context.sequence());
    std::vector<std::shared_ptr<Resource>> finished;
    for (const Strand& strand : plan.strands) {
      Task task{.writes = {finished.emplace_back(context.NewResource())},
                .work = [self = shared_from_this(), &strand](
                            TaskContext& own) { return self->run_.RunNodes(strand.nodes, own); },
                .stream = first_stream + strand.branch};
      for (const int earlier : strand.after) task.reads.push_back(finished[earlier]);
      context.Then(std::move(task));
    }
    context.Then(
        {.reads = std::move(finished),
         .work = [self = shared_from_this()](TaskContext& own) { return self->Advance(own); },
         .stream = first_stream});
  }

  const std::shared_ptr<const Executable> executable_;
  const RunTargets targets_;
  Run run_;
};

}  // namespace

absl::Status RunAsJob(std::shared_ptr<const Executable> executable, std::vector<Tensor> inputs,
                      RunTargets targets, TaskContext& context) {
  ABSL_RETURN_IF_ERROR(AdmitInputs(*executable, inputs));
  return std::make_shared<RunJob>(std::move(executable), std::move(inputs), std::move(targets))
      ->Advance(context);
}

absl::StatusOr<std::vector<Tensor>> RunInTask(const Executable& executable,
                                              std::vector<Tensor> inputs, TaskContext& context) {
  ABSL_RETURN_IF_ERROR(AdmitInputs(executable, inputs));
  Run run(executable);
  run.Start(std::move(inputs));
  ABSL_RETURN_IF_ERROR(run.Advance(context, /*may_split=*/false).status());
  return run.TakeOwnOutputs(Residence::kWhereComputed);
}

}  // namespace temper
