#include "runtime/serve/served_model.h"

#include <algorithm>
#include <utility>

#include "runtime/serve/inference_protocol.h"
#include "runtime/serve/row_independence.h"
#include "runtime/session/shared_environment.h"

namespace temper {
namespace {

absl::Status CheckPortsFitTheProtocol(std::span<const Port> ports) {
  for (const Port& port : ports) {
    if (port.declared && (port.declared->kind != ValueKind::kTensor ||
                          ProtocolTypeName(port.declared->dtype).empty()))
      return Unsupported("'", port.name, "' is ", port.declared->ToString(),
                         ", which the Open Inference Protocol cannot carry");
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> StackInput(std::span<const TensorMap> requests, const std::string& name,
                                  int64_t rows, Allocator* allocator) {
  const Tensor& first = requests[0].at(name);
  Dims dims = first.dims();
  dims[0] = rows;
  ABSL_ASSIGN_OR_RETURN(const TensorType type, TensorType::Make(first.dtype(), std::move(dims)));
  ABSL_ASSIGN_OR_RETURN(Tensor stack, Tensor::Allocate(type, allocator));
  for (auto next = stack.mutable_bytes().begin(); const TensorMap& request : requests)
    next = std::ranges::copy(request.at(name).bytes(), next).out;
  return stack;
}

}  // namespace

ServedModel::ServedModel(std::shared_ptr<Runtime> runtime, std::shared_ptr<Session> session,
                         Graph outline, OnUnbatched on_unbatched)
    : runtime_(std::move(runtime)),
      session_(std::move(session)),
      outline_(std::move(outline)),
      on_unbatched_(std::move(on_unbatched)),
      monitor_(runtime_->shared_environment()->threading->NewMonitor()) {}

absl::StatusOr<std::shared_ptr<const ServedModel>> ServedModel::Create(
    std::shared_ptr<Runtime> runtime, Graph graph, const SessionOptions& options,
    OnUnbatched on_unbatched) {
  ABSL_RETURN_IF_ERROR(CheckPortsFitTheProtocol(graph.inputs));
  ABSL_RETURN_IF_ERROR(CheckPortsFitTheProtocol(graph.outputs));
  // A client must not replace weights, and the session need not keep them unpacked.
  graph.optional_inputs.clear();
  absl::StatusOr<Graph> outline = WithoutLargeWeights(graph, runtime->environment());
  ABSL_ASSIGN_OR_RETURN(auto session, Session::Compile(runtime, std::move(graph), options));
  ABSL_RETURN_IF_ERROR(outline.status());
  return std::shared_ptr<const ServedModel>(new ServedModel(
      std::move(runtime), std::move(session), *std::move(outline), std::move(on_unbatched)));
}

int64_t ServedModel::RowsOf(const TensorMap& inputs) const {
  int64_t rows = 0;
  for (const Port& port : session_->inputs()) {
    const TensorType& type = inputs.at(port.name).type();
    const auto& declared = port.declared->dims;
    if (!type.is_numeric() || type.rank() == 0 || type.empty() ||
        (declared && declared->front().size >= 0) || (rows != 0 && type.dim(0) != rows))
      return 0;
    rows = type.dim(0);
  }
  return rows;
}

std::string ServedModel::ShapeKey(const TensorMap& inputs) {
  std::string key;
  for (const auto& [name, tensor] : inputs) key += ToString(DimSpan(tensor.dims()).subspan(1));
  return key;
}

bool ServedModel::MayStack(const TensorMap& request, int64_t stacked_rows) const {
  const std::string key = absl::StrCat(RowsOf(request), " of ", stacked_rows, ShapeKey(request));
  {
    const MonitorLock lock(*monitor_);
    if (const auto known = verdicts_.find(key); known != verdicts_.end()) return known->second;
  }
  std::vector<TensorType> types;
  for (const Port& port : session_->inputs()) types.push_back(request.at(port.name).type());
  bool has_verdict = false;
  std::string obstacle;
  // Folding launches kernels, which is work for the engine.
  runtime_->engine()
      .Run([&](TaskContext&) {
        const absl::Status proof =
            CheckRowsAreIndependent(outline_, types, stacked_rows, runtime_->environment());
        has_verdict = proof.ok() || absl::IsInvalidArgument(proof) || absl::IsUnimplemented(proof);
        obstacle = proof.message();
        return absl::OkStatus();
      })
      .IgnoreError();
  if (!has_verdict) return false;
  bool is_first_obstacle = false;
  {
    // Fixed: a verdict that was dropped is only found again.
    constexpr int64_t kMaxVerdicts = 4096;
    const MonitorLock lock(*monitor_);
    if (std::ssize(verdicts_) >= kMaxVerdicts) verdicts_.clear();
    verdicts_[key] = obstacle.empty();
    is_first_obstacle = !obstacle.empty() && !std::exchange(has_reported_, true);
  }
  if (is_first_obstacle && on_unbatched_ != nullptr) on_unbatched_(obstacle);
  return obstacle.empty();
}

absl::StatusOr<std::vector<std::vector<Tensor>>> ServedModel::RunStacked(
    std::span<const TensorMap> requests, absl::Duration timeout) const {
  int64_t rows = 0;
  for (const TensorMap& request : requests) rows += RowsOf(request);
  for (const TensorMap& request : requests) {
    if (!MayStack(request, rows)) return absl::FailedPreconditionError("the rows may be mixed");
  }
  TensorMap inputs;
  for (const Port& port : session_->inputs()) {
    ABSL_ASSIGN_OR_RETURN(inputs[port.name],
                          StackInput(requests, port.name, rows, runtime_->allocator().get()));
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> stacks,
                        session_->Run(inputs, {.timeout = timeout}));
  std::vector<std::vector<Tensor>> results;
  for (int64_t first_row = 0; const TensorMap& request : requests) {
    const int64_t own_rows = RowsOf(request);
    std::vector<Tensor>& outputs = results.emplace_back();
    for (const Tensor& stack : stacks) {
      Dims dims = stack.dims();
      dims[0] = dims[0] / rows * own_rows;
      ABSL_ASSIGN_OR_RETURN(outputs.emplace_back(),
                            stack.View(std::move(dims), stack.elements() / rows * first_row));
    }
    first_row += own_rows;
  }
  return results;
}

}  // namespace temper
