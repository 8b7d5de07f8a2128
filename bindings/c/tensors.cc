#include "absl/cleanup/cleanup.h"
#include "bindings/c/handles.h"
#include "bindings/common/borrowed_tensor.h"

#include "runtime/base/limits.h"

namespace temper {
namespace {

static_assert(static_cast<int>(ValueKind::kTensor) == TEMPER_TENSOR &&
              static_cast<int>(ValueKind::kSequence) == TEMPER_SEQUENCE &&
              static_cast<int>(ValueKind::kOptionalTensor) == TEMPER_OPTIONAL_TENSOR &&
              static_cast<int>(ValueKind::kOptionalSequence) == TEMPER_OPTIONAL_SEQUENCE);

absl::StatusOr<DType> ElementType(int number) {
  if (const std::optional<DType> dtype = DTypeFromOnnx(number)) return *dtype;
  return Invalid("Temper has no element type with the number ", number);
}

absl::StatusOr<Dims> ShapeOf(const int64_t* dims, size_t rank) {
  ABSL_RETURN_IF_ERROR(NotNull({{"dims", dims, rank}}));
  if (rank > kMaxRank) return Invalid("the rank is ", rank, "; expected at most ", kMaxRank);
  return Dims(dims, dims + rank);
}

// Returns the type of a tensor of numbers, if `bytes` is its size.
absl::StatusOr<TensorType> NumericType(int number, const int64_t* dims, size_t rank, size_t bytes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ElementType(number));
  if (dtype == DType::kString) return Invalid("strings need temper_tensor_from_strings");
  ABSL_ASSIGN_OR_RETURN(Dims shape, ShapeOf(dims, rank));
  ABSL_ASSIGN_OR_RETURN(TensorType type, TensorType::Make(dtype, std::move(shape)));
  if (bytes != type.bytes())
    return Invalid(type.ToString(), " needs ", type.bytes(), " bytes of data, got ", bytes);
  return type;
}

bool HasNumbers(const temper_tensor* tensor) {
  return tensor != nullptr && tensor->value.type().is_numeric();
}

}  // namespace

absl::Status CheckOutputCount(size_t given, size_t expected) {
  if (given == expected) return absl::OkStatus();
  return Invalid("output_count is ", given, ", but the session has ", expected, " outputs");
}

temper_error* NewOutputs(temper_tensor** outputs, size_t count,
                         absl::FunctionRef<absl::StatusOr<std::vector<Tensor>>()> run) noexcept {
  if (outputs != nullptr) std::fill_n(outputs, count, nullptr);
  return Guarded([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(NotNull({{"outputs", static_cast<void*>(outputs), count}}));
    ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> values, run());
    ABSL_RETURN_IF_ERROR(CheckOutputCount(count, values.size()));
    std::vector<std::unique_ptr<temper_tensor>> handles;
    handles.reserve(count);
    for (Tensor& value : values)
      handles.push_back(std::make_unique<temper_tensor>(std::move(value)));
    for (size_t i = 0; i < count; ++i) outputs[i] = handles[i].release();
    return absl::OkStatus();
  });
}

}  // namespace temper

using temper::NewHandle;
using temper::NotNull;
using TensorOrError = absl::StatusOr<temper::Tensor>;

temper_error* temper_tensor_copy(int type, const int64_t* dims, size_t rank, const void* data,
                                 size_t bytes, temper_tensor** tensor) {
  return NewHandle(tensor, [&]() -> TensorOrError {
    ABSL_RETURN_IF_ERROR(NotNull({{"data", data, bytes}}));
    ABSL_ASSIGN_OR_RETURN(const auto checked, temper::NumericType(type, dims, rank, bytes));
    return temper::Tensor::FromBytes(checked, {static_cast<const std::byte*>(data), bytes});
  });
}

temper_error* temper_tensor_borrow(int type, const int64_t* dims, size_t rank, const void* data,
                                   size_t bytes, void (*release)(void* context), void* context,
                                   temper_tensor** tensor) {
  const auto give_back = [release](void* argument) {
    if (release != nullptr) release(argument);
  };
  absl::Cleanup unless_owned = [&] { give_back(context); };
  return NewHandle(tensor, [&]() -> TensorOrError {
    // A shared_ptr calls its deleter even if its constructor throws.
    std::move(unless_owned).Cancel();
    const std::shared_ptr<void> owner(context, give_back);
    ABSL_ASSIGN_OR_RETURN(const auto checked, temper::NumericType(type, dims, rank, bytes));
    return temper::BorrowOrCopy(checked, data, {}, owner);
  });
}

temper_error* temper_tensor_from_strings(const int64_t* dims, size_t rank,
                                         const char* const* strings, const size_t* lengths,
                                         size_t count, temper_tensor** tensor) {
  return NewHandle(tensor, [&]() -> TensorOrError {
    ABSL_RETURN_IF_ERROR(NotNull(
        {{"strings", static_cast<const void*>(strings), count}, {"lengths", lengths, count}}));
    ABSL_ASSIGN_OR_RETURN(temper::Dims shape, temper::ShapeOf(dims, rank));
    std::vector<std::string_view> views;
    for (size_t i = 0; i < count; ++i) {
      ABSL_RETURN_IF_ERROR(NotNull({{"a string", strings[i], lengths[i]}}));
      views.emplace_back(strings[i], lengths[i]);
    }
    return temper::Tensor::FromStrings(std::move(shape), views);
  });
}

temper_error* temper_tensor_from_items(int type, temper_tensor* const* items, size_t count,
                                       temper_tensor** sequence) {
  return NewHandle(sequence, [&]() -> TensorOrError {
    ABSL_RETURN_IF_ERROR(NotNull({{"items", static_cast<const void*>(items), count}}));
    ABSL_ASSIGN_OR_RETURN(const temper::DType dtype, temper::ElementType(type));
    std::vector<temper::Tensor> values;
    for (const temper_tensor* item : std::span(items, count)) {
      ABSL_RETURN_IF_ERROR(NotNull({{"an item", item}}));
      values.push_back(item->value);
    }
    return temper::Tensor::FromItems(dtype, values);
  });
}

temper_error* temper_tensor_empty_optional(int type, int kind, temper_tensor** optional) {
  return NewHandle(optional, [&]() -> TensorOrError {
    ABSL_ASSIGN_OR_RETURN(const temper::DType dtype, temper::ElementType(type));
    if (kind != TEMPER_OPTIONAL_TENSOR && kind != TEMPER_OPTIONAL_SEQUENCE)
      return temper::Invalid("the kind is ", kind, "; expected one of the two optional kinds");
    return temper::Tensor::EmptyOptional(dtype, static_cast<temper::ValueKind>(kind));
  });
}

int temper_tensor_kind(const temper_tensor* tensor) {
  return tensor != nullptr ? static_cast<int>(tensor->value.kind()) : TEMPER_TENSOR;
}

int temper_tensor_type(const temper_tensor* tensor) {
  return tensor != nullptr ? static_cast<int>(tensor->value.dtype()) : 0;
}

size_t temper_tensor_rank(const temper_tensor* tensor) {
  return tensor != nullptr ? tensor->value.dims().size() : 0;
}

const int64_t* temper_tensor_dims(const temper_tensor* tensor) {
  return tensor != nullptr ? tensor->value.dims().data() : nullptr;
}

size_t temper_tensor_count(const temper_tensor* tensor) {
  if (tensor == nullptr) return 0;
  return tensor->items.empty() ? tensor->value.elements() : tensor->items.size();
}

const void* temper_tensor_data(const temper_tensor* tensor) {
  return temper::HasNumbers(tensor) ? tensor->value.bytes().data() : nullptr;
}

size_t temper_tensor_bytes(const temper_tensor* tensor) {
  return temper::HasNumbers(tensor) ? tensor->value.bytes().size() : 0;
}

const char* temper_tensor_string(const temper_tensor* tensor, size_t index, size_t* length) {
  const bool exists = tensor != nullptr && index < tensor->strings.size();
  if (length != nullptr) *length = exists ? tensor->strings[index].size() : 0;
  return exists ? tensor->strings[index].data() : nullptr;
}

temper_error* temper_tensor_item(const temper_tensor* sequence, size_t index,
                                 temper_tensor** item) {
  return NewHandle(item, [&]() -> TensorOrError {
    ABSL_RETURN_IF_ERROR(NotNull({{"sequence", sequence}}));
    if (index < sequence->items.size()) return sequence->items[index];
    return temper::Invalid("there is no item ", index, " in ", sequence->value.type().ToString(),
                           ", which has ", sequence->items.size());
  });
}

void temper_tensor_release(temper_tensor* tensor) { delete tensor; }
