#include "runtime/op/weight.h"

#include <utility>

#include "absl/hash/hash.h"

namespace temper {
namespace {

// The name of the row-major copy, which no format can have.
const std::string& RowMajorName() {
  static constexpr std::string kName;
  return kName;
}

absl::StatusOr<Buffer> PackAnew(const Tensor& elements, const WeightFormat& format,
                                Allocator& allocator, ThreadPool& pool) {
  ABSL_ASSIGN_OR_RETURN(Buffer packed, allocator.Allocate(format.bytes, kVectorAlignment));
  ABSL_RETURN_IF_ERROR(format.pack(elements, packed.bytes(), pool));
  return packed;
}

}  // namespace

WeightCopies::WeightCopies(const Tensor& source, Threading& threading)
    : type_(source.type()), source_(source.buffer().data), monitor_(threading.NewMonitor()) {
  copies_[RowMajorName()] = {source_, source.buffer().size};
}

Buffer WeightCopies::Find(const std::string& name) {
  const auto found = copies_.find(name);
  if (found == copies_.end()) return {};
  return {found->second.data.lock(), found->second.size, found->second.gpu_block};
}

absl::StatusOr<Buffer> WeightCopies::FindOrMake(const std::string& name,
                                                absl::FunctionRef<absl::StatusOr<Buffer>()> make) {
  const MonitorLock lock(*monitor_);
  if (Buffer found = Find(name); found.data != nullptr) return found;
  ABSL_ASSIGN_OR_RETURN(Buffer made, make());
  copies_[name] = {made.data, made.size, made.gpu_block};
  return made;
}

Weight::Weight(const Tensor& elements, std::shared_ptr<WeightCopies> copies)
    : copies_(std::move(copies)), kept_{elements.buffer()} {}

absl::StatusOr<Tensor> Weight::Elements(Allocator& allocator, ThreadPool& pool) {
  const MonitorLock lock(*copies_->monitor_);
  return ElementsLocked(allocator, pool);
}

absl::StatusOr<Tensor> Weight::ElementsLocked(Allocator& allocator, ThreadPool& pool) {
  if (kept_.unpack == nullptr) return Tensor(copies_->type_, kept_.bytes);
  Tensor elements(copies_->type_, copies_->Find(RowMajorName()));
  if (!elements.present()) {
    ABSL_ASSIGN_OR_RETURN(elements, Tensor::Allocate(copies_->type_, &allocator));
    ABSL_RETURN_IF_ERROR(kept_.unpack(kept_.bytes.bytes(), elements, pool));
    copies_->copies_[RowMajorName()] = {elements.buffer().data, elements.buffer().size};
  }
  kept_ = {.bytes = elements.buffer(), .was_unpacked = true};
  return elements;
}

absl::StatusOr<Buffer> Weight::Packed(const WeightFormat& format, Allocator& allocator,
                                      ThreadPool& pool) {
  // These two may own the program's memory, whose deleter must not run under the lock.
  Kept replaced;
  Tensor elements;
  const MonitorLock lock(*copies_->monitor_);
  Buffer packed = copies_->Find(format.name);
  const bool is_new = packed.data == nullptr;
  if (is_new) {
    ABSL_ASSIGN_OR_RETURN(elements, ElementsLocked(allocator, pool));
    ABSL_ASSIGN_OR_RETURN(packed, PackAnew(elements, format, allocator, pool));
    copies_->copies_[format.name] = {packed.data, packed.size};
  }
  if (format.unpack != nullptr && (is_new || !kept_.was_unpacked))
    replaced = std::exchange(kept_, {packed, format.unpack});
  return packed;
}

WeightStore::WeightStore(Threading& threading)
    : threading_(threading), monitor_(threading.NewMonitor()) {}

std::shared_ptr<WeightCopies> WeightStore::CopiesOf(const Tensor& constant) {
  const MonitorLock lock(*monitor_);
  if (by_address_.size() >= next_sweep_) {
    std::erase_if(by_address_, [](const auto& entry) { return entry.second->source_.expired(); });
    std::erase_if(by_elements_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * by_address_.size() + 1;
  }
  std::shared_ptr<WeightCopies>& copies = by_address_[constant.bytes().data()];
  // The address of a freed constant may have been given to another.
  if (copies == nullptr || copies->source_.expired() || copies->type_ != constant.type())
    copies = std::make_shared<WeightCopies>(constant, threading_);
  return copies;
}

std::shared_ptr<Weight> WeightStore::WeightLike(const Tensor& constant) {
  const std::string_view elements = AsText(constant.bytes());
  const std::tuple key = {constant.type().ToString(), std::hash<std::string_view>()(elements),
                          absl::HashOf(elements)};
  auto fresh = std::make_shared<Weight>(constant, CopiesOf(constant));
  const MonitorLock lock(*monitor_);
  std::weak_ptr<Weight>& known = by_elements_[key];
  if (std::shared_ptr<Weight> live = known.lock()) return live;
  known = fresh;
  return fresh;
}

absl::Status RestoreElements(Value& value, Allocator& allocator, ThreadPool& pool) {
  if (value.weight == nullptr || value.constant.present()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(value.constant, InContext(value.weight->Elements(allocator, pool),
                                                  absl::StrCat("weight '", value.name, "'")));
  return absl::OkStatus();
}

absl::StatusOr<Buffer> KernelRequest::Pack(size_t input, const WeightFormat& format) const {
  TEMPER_CHECK(is_constant(input) && !format.name.empty());
  const Operand& operand = inputs[input];
  if (operand.weight != nullptr) return operand.weight->Packed(format, allocator, pool);
  const auto pack = [&] { return PackAnew(*operand.constant, format, allocator, pool); };
  if (weights == nullptr) return pack();
  return weights->CopiesOf(*operand.constant)->FindOrMake(format.name, pack);
}

}  // namespace temper
