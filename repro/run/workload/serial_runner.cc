#include "repro/run/workload/serial_runner.h"

#include <utility>

#include "repro/case/onnx/text_printer.h"
#include "repro/oracles/test_data.h"
#include "repro/run/workload/custom_kernel_scope.h"
#include "runtime/graph/builder.h"
#include "runtime/memory/system_memory.h"
#include "sanitizers/config/ignored_by_tsan.h"

namespace temper {

absl::StatusOr<std::shared_ptr<Runtime>> SerialRunner::RuntimeFor(const CaseRuntime& settings) {
  std::shared_ptr<Runtime>& runtime = runtimes_[SetupOf(settings)];
  if (runtime == nullptr) {
    const WatchedByTsan observed;  // Making a runtime may join the workers of an abandoned one.
    // This states the workspace limit, and so checks the default of the runtime under test.
    const CaseRuntime serial = {
        .threads = settings.threads,
        .workers = 1,
        .memory_limit = std::max(settings.limit_bytes(), CaseRuntime::kAmpleMemory),
        .tf32 = settings.tf32,
        .workspace_bytes = static_cast<int64_t>(settings.workspace_limit()),
        .tuning = OnlyWhatRounds(settings.tuning)};
    const std::shared_ptr<RawMemory> unpooled = SystemMemory(/*pooled=*/false);
    ABSL_ASSIGN_OR_RETURN(std::shared_ptr<GpuDriver> gpu, OpenDevice(settings.device, unpooled));
    ABSL_ASSIGN_OR_RETURN(
        runtime,
        Runtime::Create(
            registry_,
            RuntimeOptionsOf(serial, {.gpu = std::move(gpu),
                                      .memory = unpooled,
                                      .observer = ShowCustomKernelsToTsan(custom_kernels_)})));
  }
  return runtime;
}

absl::StatusOr<std::shared_ptr<Session>> SerialRunner::Compile(Graph graph,
                                                               const CaseRuntime& settings) {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<Runtime> runtime, RuntimeFor(settings));
  return Session::Compile(std::move(runtime), std::move(graph),
                          {.kernels = settings.kernels, .max_plans = 0});
}

absl::StatusOr<std::shared_ptr<Trainer>> SerialRunner::NewTrainer(const TrainerStep& step,
                                                                  const CaseGraph& source,
                                                                  const CaseRuntime& settings) {
  auto& [trainer, initial] = trainers_[&step];
  if (trainer != nullptr) {
    ABSL_RETURN_IF_ERROR(trainer->Restore(initial));
    return trainer;
  }
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<Runtime> runtime, RuntimeFor(settings));
  ABSL_ASSIGN_OR_RETURN(Graph graph, data_.WithWeights(source));
  ABSL_ASSIGN_OR_RETURN(trainer, Trainer::Create(std::move(runtime), std::move(graph),
                                                 TrainerOptionsOf(step, settings)));
  ABSL_ASSIGN_OR_RETURN(initial, trainer->State());
  return trainer;
}

absl::StatusOr<std::shared_ptr<Session>> SerialRunner::Compile(const CaseGraph& source,
                                                               const CaseRuntime& settings) {
  std::shared_ptr<Session>& session = sessions_[{&source, SetupOf(settings), settings.kernels}];
  if (session == nullptr) {
    ABSL_ASSIGN_OR_RETURN(Graph graph, data_.ForSession(source, *registry_));
    ABSL_ASSIGN_OR_RETURN(session, Compile(std::move(graph), settings));
  }
  return session;
}

absl::StatusOr<std::vector<Tensor>> SerialRunner::Run(const CaseGraph& source,
                                                      const TensorMap& inputs,
                                                      const CaseRuntime& settings) {
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, Compile(source, settings));
  for (auto [run, end] = finished_runs_.equal_range(session.get()); run != end; ++run) {
    if (run->second.first == inputs) return run->second.second;
  }
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, session->Run(inputs));
  finished_runs_.emplace(session.get(), std::pair(inputs, outputs));
  return outputs;
}

absl::StatusOr<std::vector<Tensor>> SerialRunner::RunNode(const Node& node, int opset,
                                                          std::span<const Tensor> inputs,
                                                          const CaseRuntime& settings) {
  const OpDef* const def = registry_->FindOp(node.op);
  const bool is_function = def != nullptr && def->expand != nullptr;
  GraphBuilder builder(opset);
  TensorMap given;
  std::vector<std::string> input_names(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].present()) continue;
    input_names[i] = absl::StrCat("x", i);
    // Eager mode compiles a function for the elements of what may be a shape. All that follows from
    // those is folded by the reference kernels, which round differently.
    const TensorType& type = inputs[i].type();
    if (is_function && kIndexTypes.contains(type.dtype()) && type.rank() <= 1 &&
        type.elements() <= kMaxRank) {
      builder.AddConstant(input_names[i], inputs[i]);
      continue;
    }
    given[input_names[i]] = inputs[i];
    builder.AddInput(input_names[i], DeclaredType::Exactly(inputs[i].type()));
  }
  std::vector<std::string> output_names;
  for (size_t i = 0; i < node.outputs.size(); ++i)
    builder.AddOutput(output_names.emplace_back(absl::StrCat("y", i)));
  builder.AddNode(node.op, input_names, output_names, node.attributes);
  // The key shares no code with that of eager mode, which would then share its faults.
  Graph graph = builder.Build();
  auto [key, exact] = PrintModelText(graph);
  for (const auto& [name, tensor] : exact) key += AsText(tensor.bytes());
  std::shared_ptr<Session>& session = node_sessions_[{key, SetupOf(settings), settings.kernels}];
  if (session == nullptr) {
    ABSL_ASSIGN_OR_RETURN(session, Compile(std::move(graph), settings));
  }
  return session->Run(given);
}

std::string StatusText(const absl::Status& status) {
  return status.ToString(absl::StatusToStringMode::kWithNoExtraData);
}

std::optional<Finding> CheckSameBits(std::string_view signature, std::string_view what,
                                     const Tensor& expected, const Tensor& actual) {
  if (expected == actual) return std::nullopt;
  const std::optional<std::string> difference = FindDifference(expected, actual, {0, 0});
  return Finding{std::string(signature),
                 absl::StrCat(what, ": ", difference.value_or("some bits differ"))};
}

}  // namespace temper
