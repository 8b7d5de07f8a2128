#include "runtime/session/state_store.h"

#include <algorithm>
#include <utility>

#include "runtime/base/tuning_fields.h"
#include "runtime/gpu/transfers.h"
#include "runtime/session/shared_environment.h"
#include "runtime/tensor/layout.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

absl::Status InUse() {
  return WithReason(absl::FailedPreconditionError("another call is using the state; wait for it, "
                                                  "or give each caller a state of its own"),
                    reasons::kStateInUse);
}

// Returns a copy on the host.
absl::StatusOr<Tensor> Transposed(const Tensor& source, const Dims& order, Allocator* allocator) {
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, source.ToHost(allocator));
  const Dims source_strides = RowMajorStrides(tensor.dims());
  Dims dims, strides;
  for (const int64_t axis : order) {
    dims.push_back(tensor.dims()[axis]);
    strides.push_back(source_strides[axis]);
  }
  ABSL_ASSIGN_OR_RETURN(const TensorType type, TensorType::Make(tensor.dtype(), dims));
  ABSL_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(type, allocator));
  CopyStrided(dims, strides, SizeOf(type.dtype()), tensor.bytes().data(),
              result.mutable_bytes().data());
  return result;
}

// Returns the size that a given input has on an axis with this name.
std::optional<int64_t> SizeNamed(const std::string& symbol, std::span<const Port> ports,
                                 std::span<const Tensor> inputs) {
  for (size_t i = 0; i < ports.size() && !symbol.empty(); ++i) {
    const std::optional<std::vector<DeclaredDim>>& dims = ports[i].declared->dims;
    if (!dims || inputs[i].kind() != ValueKind::kTensor) continue;
    if (const auto found = std::ranges::find(*dims, symbol, &DeclaredDim::symbol);
        found != dims->end())
      return inputs[i].dims()[found - dims->begin()];
  }
  return std::nullopt;
}

}  // namespace

class StateStore::Use {
 public:
  static absl::StatusOr<std::unique_ptr<Use>> Begin(StateStore& store) {
    ABSL_RETURN_IF_ERROR(store.runtime_->engine().fork_status());
    {
      const MonitorLock lock(*store.monitor_);
      if (std::exchange(store.is_in_use_, true)) return InUse();
    }
    auto use = std::make_unique<Use>(store);
    if (!store.Settle()) return InUse();
    return use;
  }

  explicit Use(StateStore& store) : store_(store) {}
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;
  ~Use() {
    const MonitorLock lock(*store_.monitor_);
    store_.is_in_use_ = is_kept;
  }

  bool is_kept = false;  // The store stays in use, for a later call to end that.

 private:
  StateStore& store_;
};

StateStore::StateStore(std::shared_ptr<Runtime> runtime,
                       std::shared_ptr<const std::vector<StateSlot>> slots)
    : runtime_(std::move(runtime)),
      slots_(std::move(slots)),
      monitor_(runtime_->shared_environment()->threading->NewMonitor()),
      entries_(slots_->size()) {}

bool StateStore::Settle() {
  if (last_results_ == nullptr) return true;
  if (!last_run_.ready()) return false;
  const std::shared_ptr<std::vector<Tensor>> results = std::move(last_results_);
  if (!std::exchange(last_run_, {}).Wait().ok()) return true;
  for (size_t i = 0; i < results->size(); ++i) {
    Entry& entry = entries_[i];
    entry.value = std::move((*results)[i]);
    if (entry.room.buffer().data != entry.value.buffer().data) entry.room = Tensor();
  }
  return true;
}

absl::StatusOr<size_t> StateStore::IndexOf(std::string_view input) const {
  const auto found = std::ranges::find_if(
      *slots_, [&](const StateSlot& slot) { return slot.input.name == input; });
  if (found == slots_->end()) return Invalid("the state has no input '", input, "'");
  return found - slots_->begin();
}

absl::StatusOr<Tensor> StateStore::Get(std::string_view input) {
  ABSL_ASSIGN_OR_RETURN(const size_t index, IndexOf(input));
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Use> use, Use::Begin(*this));
  const Tensor& value = entries_[index].value;
  if (!value.present()) return Tensor();
  return Transposed(value, (*slots_)[index].FromStored(value.type().rank()), nullptr);
}

absl::Status StateStore::Set(std::string_view input, const Tensor& value) {
  ABSL_ASSIGN_OR_RETURN(const size_t index, IndexOf(input));
  const StateSlot& slot = (*slots_)[index];
  if (!value.present() || !slot.input.declared->Admits(value.type())) {
    return Invalid("'", input, "' is declared as ", slot.input.declared->ToString(), ", but got ",
                   value.present() ? value.type().ToString() : "no tensor");
  }
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Use> use, Use::Begin(*this));
  ABSL_ASSIGN_OR_RETURN(Tensor stored, Transposed(value, slot.ToStored(value.type().rank()),
                                                  runtime_->allocator().get()));
  entries_[index] = {std::move(stored)};
  return absl::OkStatus();
}

absl::Status StateStore::Reset() {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Use> use, Use::Begin(*this));
  std::ranges::fill(entries_, Entry());
  return absl::OkStatus();
}

absl::StatusOr<Tensor> StateStore::Initial(const StateSlot& slot, std::span<const Port> ports,
                                           std::span<const Tensor> inputs) const {
  const DeclaredType& declared = *slot.input.declared;
  if (!declared.dims)
    return Invalid("'", slot.input.name, "' has no declared rank, so set its first value");
  const int64_t batch = inputs.empty() || inputs[0].dims().empty() ? 1 : inputs[0].dims()[0];
  Dims dims;
  for (const int64_t axis : slot.ToStored(static_cast<int>(declared.dims->size()))) {
    const DeclaredDim& dim = (*declared.dims)[axis];
    const int64_t open = axis == slot.empty_axis
                             ? 0
                             : SizeNamed(dim.symbol, ports, inputs).value_or(axis == 0 ? batch : 0);
    dims.push_back(dim.size >= 0 ? dim.size : open);
  }
  ABSL_ASSIGN_OR_RETURN(const TensorType type, TensorType::Make(declared.dtype, std::move(dims)));
  ABSL_ASSIGN_OR_RETURN(Tensor zeros, Tensor::Allocate(type, runtime_->allocator().get()));
  std::ranges::fill(zeros.mutable_bytes(), std::byte{0});
  return zeros;
}

void StateStore::MakeRoom(Entry& entry) const {
  if (entry.room.present() || entry.value.type().empty() || !entry.value.type().is_numeric())
    return;
  const auto elements = static_cast<size_t>(entry.value.elements());
  const size_t spare =
      PercentOf(elements, runtime_->shared_environment()->tuning.state_growth_percent);
  const absl::StatusOr<TensorType> type =
      TensorType::Make(entry.value.dtype(), {static_cast<int64_t>(elements + spare)});
  if (!type.ok()) return;
  // Without room, the run copies the state as a session without state would.
  absl::StatusOr<Buffer> memory =
      entry.value.on_gpu() ? runtime_->gpu()->Allocate(type->bytes())
                           : runtime_->allocator()->Allocate(type->bytes(), SizeOf(type->dtype()));
  if (!memory.ok()) return;
  Tensor room(*type, *std::move(memory));
  Tensor moved = room.View(entry.value.dims()).value();
  if (CopyElements(entry.value, moved).ok()) entry = {std::move(moved), std::move(room)};
}

absl::StatusOr<StateStore::Claim> StateStore::Begin(std::span<const Port> ports,
                                                    std::span<const Tensor> inputs) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Use> use, Use::Begin(*this));
  Claim claim{.results = std::make_shared<std::vector<Tensor>>(entries_.size())};
  for (size_t i = 0; i < entries_.size(); ++i) {
    const StateSlot& slot = (*slots_)[i];
    Entry& entry = entries_[i];
    if (slot.axis >= 0 && entry.value.present()) MakeRoom(entry);
    ABSL_ASSIGN_OR_RETURN(const Tensor value,
                          entry.value.present() ? entry.value : Initial(slot, ports, inputs));
    if (!slot.stored.Admits(value.type())) {
      return Invalid("the last run left '", slot.input.name, "' with a shape that its declaration ",
                     slot.input.declared->ToString(), " does not allow");
    }
    claim.inputs.push_back(value);
    claim.destinations.push_back({entry.room.present() ? entry.room : value, true});
  }
  use->is_kept = true;
  return claim;
}

void StateStore::End(Completion run, std::shared_ptr<std::vector<Tensor>> results) {
  const Use use(*this);
  last_run_ = std::move(run);
  last_results_ = std::move(results);
  Settle();
}

}  // namespace temper
