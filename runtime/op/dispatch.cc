#include "runtime/op/dispatch.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"

#include "runtime/base/check.h"
#include "runtime/base/log.h"
#include "runtime/gpu/transfers.h"
#include "runtime/op/composite.h"
#include "runtime/op/random_keys.h"
#include "runtime/op/resolve.h"
#include "runtime/op/weight.h"

namespace temper {
namespace {

// Catches mistakes in a kernel's `prepare` that would otherwise crash the planner or the launch.
absl::Status CheckPrepared(const KernelDef& def, const Kernel* kernel,
                           const KernelRequest& request) {
  if (kernel == nullptr)
    return absl::InternalError(absl::StrCat("kernel '", def.name, "' was prepared as null"));
  if (kernel->traits.sharing == KernelTraits::Sharing::kNone) return absl::OkStatus();
  const size_t shared = kernel->traits.shared_input;
  if (shared < request.inputs.size() && request.inputs[shared].present() &&
      request.type(shared).bytes() == request.output().bytes())
    return absl::OkStatus();
  return absl::InternalError(absl::StrCat("kernel '", def.name, "' shares its output with input ",
                                          shared, ", which is absent or has another size"));
}

// Logs the choice of a kernel if it is a fallback. `causes` has a phrase for each kernel that
// declined the node.
void LogIfFallback(const Graph& graph, const NodeContext& context, const PreparedKernel& chosen,
                   std::vector<std::string> causes, const Environment& environment) {
  const Node& node = context.node;
  // A view costs nothing in any tier, and a reorder only serves another node on the CPU.
  const bool is_slow = chosen.def->tier == KernelTier::kReference &&
                       chosen.kernel->traits.sharing != KernelTraits::Sharing::kView;
  const bool left_gpu =
      environment.gpu != nullptr && chosen.def->route == Route::kHost && node.op != kReorderOp;
  if (!is_slow && !left_gpu) return;
  const std::span<const KernelDef> kernels = environment.registry.KernelsFor(node.op);
  if (left_gpu && std::ranges::none_of(kernels, &KernelDef::writes_gpu))
    causes.emplace_back("the operator has no GPU kernel");
  if (is_slow && std::ranges::none_of(kernels, [](const KernelDef& def) {
        return def.tier == KernelTier::kTuned && def.route == Route::kHost;
      }))
    causes.emplace_back("the operator has no tuned CPU kernel");
  const auto append_type = [](std::string* text, const Operand& input) {
    *text += input.present() ? input.type->ToString() : "none";
  };
  LogVerbose(absl::StrCat(graph.Describe(node), " with inputs (",
                          absl::StrJoin(context.inputs, ", ", append_type),
                          ") falls back to kernel '", chosen.def->name,
                          left_gpu ? "' on the CPU: " : "': ", absl::StrJoin(causes, "; ")));
}

absl::StatusOr<Buffer> AllocateFor(const KernelDef& def, size_t bytes, size_t alignment, int stream,
                                   const Environment& environment) {
  if (!def.writes_gpu()) return environment.allocator.Allocate(bytes, alignment);
  return environment.gpu->Allocate(bytes,
                                   def.route == Route::kGpu ? std::optional(stream) : std::nullopt);
}

absl::Status Enqueue(const Kernel& kernel, const LaunchBuffers& buffers, LaunchArgs args) {
  if (kernel.traits.sharing == KernelTraits::Sharing::kView &&
      args.outputs[0].buffer().data == args.inputs[kernel.traits.shared_input].buffer().data)
    return absl::OkStatus();
  Tensor staged;
  if (kernel.traits.stage != nullptr) {
    ABSL_ASSIGN_OR_RETURN(const Tensor on_host, kernel.traits.stage(args.inputs));
    ABSL_ASSIGN_OR_RETURN(staged, CopyToGpu(on_host, *args.gpu));
    args.staged = &staged;
  }
  absl::InlinedVector<const Buffer*, 8> reads = {&staged.buffer()};
  for (const Buffer& table : kernel.traits.gpu_tables) reads.push_back(&table);
  absl::InlinedVector<const Buffer*, 6> writes = {&buffers.scratch};
  for (size_t i = 0; const Tensor& input : args.inputs) {
    // Work on an input that has lost its block would be ordered with no other.
    TEMPER_CHECK(kernel.traits.input(i++) == KernelTraits::Input::kOnHost || !input.present() ||
                 input.on_gpu());
    reads.push_back(&input.buffer());
  }
  for (const Tensor& output : args.outputs) writes.push_back(&output.buffer());
  return args.gpu->Submit(buffers.stream, reads, writes, [&](const GpuQueue& queue) {
    args.queue = &queue;
    return kernel.Launch(args);
  });
}

std::optional<uint64_t> RandomKeyFor(const Graph& graph, const Node& node,
                                     const Environment& environment) {
  return environment.random_keys != nullptr ? environment.random_keys->Next(graph, node)
                                            : FrozenKeyOf(node);
}

absl::Status AllocateAndLaunch(const Graph& graph, const Node& node, const PreparedKernel& prepared,
                               const LaunchBuffers& buffers, const Environment& environment) {
  const auto& [inputs, outputs, scratch, stream] = buffers;
  const KernelDef& def = *prepared.def;
  const KernelTraits& traits = prepared.kernel->traits;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i] == kNoValue || outputs[i].present()) continue;
    const TensorType& type = prepared.outputs[i];
    if (!type.is_numeric()) continue;
    ABSL_ASSIGN_OR_RETURN(
        Buffer buffer, AllocateFor(def, type.bytes(), SizeOf(type.dtype()), stream, environment));
    outputs[i] = Tensor(type, std::move(buffer));
  }
  if (scratch.size < traits.scratch_bytes) {
    ABSL_ASSIGN_OR_RETURN(
        scratch, AllocateFor(def, traits.scratch_bytes, kVectorAlignment, stream, environment));
  }
  const KernelCall call{graph,         node,           def, inputs, outputs, scratch.bytes(),
                        traits.detail, environment.gpu};
  ABSL_RETURN_IF_ERROR(environment.observer.BeforeLaunch(call));
  const bool has_work = def.non_numeric || std::ranges::any_of(outputs, [](const Tensor& output) {
                          return !output.buffer().bytes().empty();
                        });
  absl::Status status;
  LaunchArgs args{inputs, outputs, call.scratch, environment.pool, environment.gpu};
  if (prepared.is_random) args.random_key = RandomKeyFor(graph, node, environment);
  if (has_work)
    status = def.route == Route::kGpu ? Enqueue(*prepared.kernel, buffers, args)
                                      : prepared.kernel->Launch(args);
  environment.observer.AfterLaunch(call, status);
  return status;
}

bool IsTried(const KernelDef& def, KernelTier tier, const Environment& environment) {
  return def.tier >= tier && (def.route == Route::kHost || environment.gpu != nullptr);
}

bool HasCompactOperand(const KernelRequest& request) {
  const auto is_compact = [](const TensorType& type) {
    return kCompactTypes.contains(type.dtype());
  };
  return std::ranges::any_of(request.resolved.outputs, is_compact) ||
         std::ranges::any_of(request.inputs, [&](const Operand& input) {
           return input.present() && is_compact(*input.type);
         });
}

// A kernel that was written for the ordinary element types might misread a compact one.
KernelOr PrepareOrDecline(const KernelDef& def, const KernelRequest& request) {
  if (def.tier == KernelTier::kTuned && !def.takes_compact_types && HasCompactOperand(request))
    return Unsupported("an operand has a compact element type");
  return def.prepare(request);
}

// Returns what `prepare` does. If that throws, as it may when the heap is exhausted, the observer
// still gets the AfterPrepare call that it was promised.
template <typename Preparation>
auto ReportingExceptions(KernelObserver& observer, const KernelCall& call,
                         const Preparation& prepare) {
  try {
    return prepare();
  } catch (...) {
    observer.AfterPrepare(call, absl::AbortedError(""));  // Without a message, it needs no heap.
    throw;
  }
}

bool IsNumeric(const NodeContext& context, const Resolved& resolved) {
  return std::ranges::all_of(resolved.outputs, &TensorType::is_numeric) &&
         std::ranges::all_of(context.inputs, [](const Operand& input) {
           return !input.present() || input.type->is_numeric();
         });
}

KernelRequest RequestFor(const NodeContext& context, const Resolved& resolved,
                         const Environment& environment) {
  return {context,
          resolved,
          environment.allocator,
          environment.pool,
          environment.tuning,
          environment.gpu,
          environment.weights,
          &environment.registry};
}

// Gives the request the elements of each weight that `def` may read. `constants` holds them.
absl::Status RestoreWeights(const KernelDef& def, KernelRequest& request,
                            std::vector<Tensor>& constants) {
  for (int i = 0; i < std::ssize(request.inputs); ++i) {
    Operand& input = request.inputs[i];
    if (input.weight == nullptr || input.constant != nullptr || i == def.packed_input) continue;
    ABSL_ASSIGN_OR_RETURN(constants[i], input.weight->Elements(request.allocator, request.pool));
    input.constant = &constants[i];
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PackEarly(const Graph& graph, const Node& node, KernelTier tier,
                       const Environment& environment) {
  const std::span<const KernelDef> kernels = environment.registry.KernelsFor(node.op);
  const auto first = std::ranges::find_if(
      kernels, [&](const KernelDef& def) { return IsTried(def, tier, environment); });
  if (first == kernels.end() || first->pack_early == nullptr) return absl::OkStatus();
  const ValueId input = node.input(first->packed_input);
  if (input == kNoValue || graph.values[input].weight == nullptr) return absl::OkStatus();
  const KernelCall call{graph, node, *first};
  ABSL_RETURN_IF_ERROR(graph.ErrorAt(node, environment.observer.BeforePrepare(call)));
  const absl::Status status = ReportingExceptions(environment.observer, call, [&] {
    return first->pack_early(RequestFor(ContextOf(graph, node), {}, environment));
  });
  environment.observer.AfterPrepare(call, status);
  return absl::IsUnimplemented(status) ? absl::OkStatus() : graph.ErrorAt(node, status);
}

absl::StatusOr<PreparedKernel> Prepare(const Graph& graph, const NodeContext& context,
                                       KernelTier tier, const Environment& environment) {
  ABSL_ASSIGN_OR_RETURN(Resolved resolved, Resolve(graph, context, environment.registry));
  KernelRequest request = RequestFor(context, resolved, environment);
  std::vector<Tensor> constants = ConstantsOf(context);
  const bool logs = tier == KernelTier::kTuned && IsVerboseLogging();
  std::vector<std::string> declines;
  const bool is_numeric = IsNumeric(context, resolved);
  absl::Status failure = Unsupported("no kernel is registered", is_numeric ? "" : " for strings");
  for (const KernelDef& def : environment.registry.KernelsFor(context.node.op)) {
    if (!IsTried(def, tier, environment) || def.non_numeric == is_numeric) continue;
    failure = RestoreWeights(def, request, constants);
    if (!failure.ok()) break;
    const KernelCall call{graph, context.node, def, constants};
    failure = environment.observer.BeforePrepare(call);
    if (!failure.ok()) break;
    KernelOr kernel = ReportingExceptions(environment.observer, call,
                                          [&] { return PrepareOrDecline(def, request); });
    environment.observer.AfterPrepare(call, kernel.status());
    if (kernel.ok()) {
      failure = CheckPrepared(def, kernel->get(), request);
      if (!failure.ok()) break;
      resolved.outputs.resize(context.node.outputs.size());
      PreparedKernel prepared{&def, *std::move(kernel), std::move(resolved.outputs)};
      prepared.is_random = IsRandom(context.node, environment.registry);
      if (logs) LogIfFallback(graph, context, prepared, std::move(declines), environment);
      return prepared;
    }
    failure = kernel.status();
    if (!absl::IsUnimplemented(failure)) break;
    if (logs) declines.push_back(absl::StrCat("'", def.name, "' declined: ", failure.message()));
  }
  return graph.ErrorAt(context.node, failure);
}

absl::Status Launch(const Graph& graph, const Node& node, const PreparedKernel& prepared,
                    const LaunchBuffers& buffers, const Environment& environment) {
  const absl::Status status = AllocateAndLaunch(graph, node, prepared, buffers, environment);
  return graph.ErrorAt(node, status);
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Graph& graph, const NodeContext& context,
                                             const Environment& environment) {
  if (environment.registry.FindOp(context.node.op)->is_composite())
    return EvaluateComposite(graph, context, environment);
  ABSL_ASSIGN_OR_RETURN(const PreparedKernel prepared,
                        Prepare(graph, context, KernelTier::kReference, environment));
  std::vector<Tensor> outputs(context.node.outputs.size());
  Buffer scratch;
  ABSL_RETURN_IF_ERROR(
      Launch(graph, context.node, prepared, {ConstantsOf(context), outputs, scratch}, environment));
  return outputs;
}

NodeContext ContextOf(const Node& node, int opset, std::span<const Tensor> inputs) {
  NodeContext context{node, opset, std::vector<Operand>(inputs.size())};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].present()) context.inputs[i] = {&inputs[i].type(), &inputs[i]};
  }
  return context;
}

std::vector<Tensor> ConstantsOf(const NodeContext& context) {
  std::vector<Tensor> constants(context.inputs.size());
  for (size_t i = 0; i < constants.size(); ++i) {
    if (context.inputs[i].constant != nullptr) constants[i] = *context.inputs[i].constant;
  }
  return constants;
}

}  // namespace temper
