#include "runtime/train/parameter_store.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/base/limits.h"
#include "runtime/base/process.h"
#include "runtime/base/status.h"
#include "runtime/base/threading.h"
#include "runtime/engine/engine.h"
#include "runtime/session/shared_environment.h"
#include "runtime/train/gradient_mean.h"
#include "runtime/train/update_rules.h"

namespace temper {
namespace {

absl::Status Finalized() {
  return WithReason(absl::FailedPreconditionError("the parameter store is closed"),
                    reasons::kClosed);
}

}  // namespace

class ParameterStore::Core {
 public:
  using Parameters = std::map<std::string, Parameter, std::less<>>;

  Core(const SharedEnvironment& shared_environment, Optimizer optimizer, int workers,
       Parameters parameters)
      : threading_(shared_environment.threading),
        allocator_(shared_environment.allocator),
        optimizer_(optimizer),
        workers_(workers),
        monitor_(threading_->NewMonitor()),
        parameters_(std::move(parameters)) {}

  absl::StatusOr<int64_t> Push(int worker, const GradientMap& gradients);
  absl::StatusOr<Pulled> Pull(int64_t round, const TensorMap& rows, absl::Duration timeout);
  void Finalize();

 private:
  absl::StatusOr<TensorType> TypeOf(std::string_view name) const;
  // Applies the mean of the pushed gradients. If it fails, it has changed nothing.
  absl::Status EndRound() ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  absl::StatusOr<TensorMap> CopyOut(const TensorMap& rows) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);

  const std::shared_ptr<Threading> threading_;
  const std::shared_ptr<Allocator> allocator_;
  const Optimizer optimizer_;
  const int workers_;
  const ForkCheck fork_;
  const std::unique_ptr<Monitor> monitor_;
  // The names and types never change, so the lock guards only the elements.
  Parameters parameters_;
  // The gradients of the open round, by worker. They are summed in that order, not as they came.
  std::map<int, GradientMap> pushed_ ABSL_GUARDED_BY(*monitor_);
  int64_t rounds_ ABSL_GUARDED_BY(*monitor_) = 0;  // How many have ended.
  bool finalized_ ABSL_GUARDED_BY(*monitor_) = false;
};

absl::StatusOr<TensorType> ParameterStore::Core::TypeOf(std::string_view name) const {
  const auto found = parameters_.find(name);
  if (found == parameters_.end()) return Invalid("there is no parameter '", name, "'");
  return found->second.value.type();
}

absl::StatusOr<int64_t> ParameterStore::Core::Push(int worker, const GradientMap& gradients) {
  ABSL_RETURN_IF_ERROR(fork_.status());
  if (worker < 0 || worker >= workers_)
    return Invalid("the worker is ", worker, "; expected 0 to ", workers_ - 1);
  GradientMap copies;
  for (const auto& [name, gradient] : gradients) {
    ABSL_ASSIGN_OR_RETURN(const TensorType type, TypeOf(name));
    ABSL_RETURN_IF_ERROR(
        InContext(Optimizer::Check(type, gradient), absl::StrCat("parameter '", name, "'")));
    ABSL_ASSIGN_OR_RETURN(copies[name].values, gradient.values.Clone(allocator_.get()));
    ABSL_ASSIGN_OR_RETURN(copies[name].rows, gradient.rows.Clone(allocator_.get()));
  }
  const MonitorLock lock(*monitor_);
  if (finalized_) return Finalized();
  const int64_t round = rounds_ + 1;
  if (pushed_.contains(worker))
    return WithReason(
        absl::FailedPreconditionError(absl::StrCat("worker ", worker, " has pushed in round ",
                                                   round, " already; pull that round first")),
        reasons::kAlreadyPushed);
  pushed_[worker] = std::move(copies);
  if (std::ssize(pushed_) < workers_) return round;
  absl::Status ended = EndRound();
  if (ended.ok()) return round;
  pushed_.erase(worker);
  return ended;
}

absl::Status ParameterStore::Core::EndRound() {
  std::map<std::string, std::vector<Gradient>> parts;
  for (const auto& [worker, gradients] : pushed_) {
    for (const auto& [name, gradient] : gradients) parts[name].push_back(gradient);
  }
  const std::vector<double> shares(workers_, 1.0 / workers_);
  GradientMap means;
  for (const auto& [name, list] : parts) {
    ABSL_ASSIGN_OR_RETURN(means[name], MeanOfGradients(TypeOf(name).value(), list, shares));
  }
  ++rounds_;
  for (const auto& [name, mean] : means) optimizer_.Update(parameters_.at(name), mean, rounds_);
  pushed_.clear();
  monitor_->NotifyAll();
  return absl::OkStatus();
}

absl::StatusOr<TensorMap> ParameterStore::Core::CopyOut(const TensorMap& rows) const {
  TensorMap copies;
  if (rows.empty()) {
    for (const auto& [name, parameter] : parameters_) {
      ABSL_ASSIGN_OR_RETURN(copies[name], parameter.value.Clone(allocator_.get()));
    }
  }
  for (const auto& [name, listed] : rows) {
    ABSL_ASSIGN_OR_RETURN(const TensorType whole, TypeOf(name));
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<int64_t> indices,
        InContext(RowIndices(whole, listed), absl::StrCat("parameter '", name, "'")));
    Dims dims = whole.dims();
    dims[0] = std::ssize(indices);
    ABSL_ASSIGN_OR_RETURN(const TensorType type, TensorType::Make(whole.dtype(), std::move(dims)));
    ABSL_ASSIGN_OR_RETURN(copies[name], Tensor::Allocate(type, allocator_.get()));
    const size_t row_bytes = whole.Extent(1, whole.rank()) * SizeOf(whole.dtype());
    for (auto next = copies[name].mutable_bytes().begin(); const int64_t row : indices)
      next = std::ranges::copy(
                 parameters_.at(name).value.bytes().subspan(row * row_bytes, row_bytes), next)
                 .out;
  }
  return copies;
}

absl::StatusOr<Pulled> ParameterStore::Core::Pull(int64_t round, const TensorMap& rows,
                                                  absl::Duration timeout) {
  ABSL_RETURN_IF_ERROR(fork_.status());
  const absl::Duration deadline = threading_->Now() + timeout;
  const MonitorLock lock(*monitor_);
  while (rounds_ < round) {
    if (finalized_) return Finalized();
    if (TaskScope::InAny())
      return WithReason(absl::FailedPreconditionError("a task may not wait for a round"),
                        reasons::kWaitInTask);
    if (threading_->Now() >= deadline)
      return absl::DeadlineExceededError(
          absl::StrCat("round ", round, " has not ended after ", absl::FormatDuration(timeout)));
    monitor_->Wait(deadline);
  }
  ABSL_ASSIGN_OR_RETURN(TensorMap values, CopyOut(rows));
  return Pulled{rounds_, std::move(values)};
}

void ParameterStore::Core::Finalize() {
  if (fork_.inherited()) return;
  const MonitorLock lock(*monitor_);
  finalized_ = true;
  pushed_.clear();
  monitor_->NotifyAll();
}

ParameterStore::ParameterStore(std::unique_ptr<Core> core) : core_(std::move(core)) {}

ParameterStore::~ParameterStore() = default;

absl::StatusOr<std::shared_ptr<ParameterStore>> ParameterStore::Create(
    const Runtime& runtime, const TensorMap& parameters, const StoreOptions& options) {
  ABSL_RETURN_IF_ERROR(runtime.engine().fork_status());
  if (options.workers < 1 || options.workers > kMaxThreads)
    return Invalid("expected 1 to ", kMaxThreads, " workers, got ", options.workers);
  ABSL_ASSIGN_OR_RETURN(const Optimizer optimizer, Optimizer::Create(options.optimizer));
  Core::Parameters copies;
  for (const auto& [name, value] : parameters) {
    ABSL_ASSIGN_OR_RETURN(copies[name],
                          InContext(optimizer.NewParameter(value, runtime.allocator().get()),
                                    absl::StrCat("parameter '", name, "'")));
  }
  return std::shared_ptr<ParameterStore>(new ParameterStore(std::make_unique<Core>(
      *runtime.shared_environment(), optimizer, options.workers, std::move(copies))));
}

absl::StatusOr<int64_t> ParameterStore::Push(int worker, const GradientMap& gradients) {
  return core_->Push(worker, gradients);
}

absl::StatusOr<Pulled> ParameterStore::Pull(int64_t round, const TensorMap& rows,
                                            absl::Duration timeout) {
  return core_->Pull(round, rows, timeout);
}

void ParameterStore::Finalize() { core_->Finalize(); }

}  // namespace temper
