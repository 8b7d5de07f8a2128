#include "runtime/data/spooled_input.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"

#include "runtime/tensor/convert.h"

namespace temper {
namespace {

double AsDouble(const CellNumber& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

Dims WithoutOnes(DimSpan dims) {
  Dims others(dims.begin(), dims.end());
  std::erase(others, 1);
  return others;
}

}  // namespace

SpooledInput::SpooledInput(DeclaredType type, std::optional<int64_t> padding, SpoolFile elements,
                           SpoolFile offsets)
    : type_(std::move(type)),
      padding_(padding),
      elements_(std::move(elements)),
      offsets_(std::move(offsets)) {}

absl::StatusOr<SpooledInput> SpooledInput::Create(DeclaredType type,
                                                  std::optional<int64_t> padding) {
  if (type.kind != ValueKind::kTensor || !kAnyDType.contains(type.dtype) ||
      (type.dims && type.dims->empty()))
    return Unsupported("it is ", type.ToString(),
                       "; expected numbers with an axis for the examples");
  ABSL_ASSIGN_OR_RETURN(SpoolFile elements, SpoolFile::Create());
  ABSL_ASSIGN_OR_RETURN(SpoolFile offsets, SpoolFile::Create());
  return SpooledInput(std::move(type), padding, std::move(elements), std::move(offsets));
}

absl::Status SpooledInput::ChooseShape(int64_t count, std::optional<DimSpan> given) {
  if (!type_.dims) {
    shape_ = given ? Dims(given->begin(), given->end()) : Dims{count};
  } else {
    const std::span<const DeclaredDim> declared = std::span(*type_.dims).subspan(1);
    length_varies_ = !declared.empty() && declared[0].size < 0;
    for (const DeclaredDim& dim : declared) shape_.push_back(dim.size);
    if (length_varies_) shape_[0] = 1;
    // The other open sizes are the file's, counted from the last axis.
    for (size_t back = 1; back <= shape_.size(); ++back) {
      int64_t& size = shape_[shape_.size() - back];
      if (size >= 0) continue;
      if (!given || given->size() < back)
        return Invalid("the file does not give the open sizes of ", type_.ToString());
      size = (*given)[given->size() - back];
    }
  }
  ABSL_ASSIGN_OR_RETURN(const TensorType type, TensorType::Make(type_.dtype, shape_));
  shape_elements_ = type.elements();
  return type.empty() ? Invalid("an example would have no elements") : absl::OkStatus();
}

// Axes of size 1 may be added or dropped, and either side may be flat.
absl::Status SpooledInput::CheckShape(int64_t count, std::optional<DimSpan> given) const {
  if (count == 0 || (length_varies_ ? count % shape_elements_ != 0 : count != shape_elements_))
    return Invalid(count, " numbers do not fit an example of ", type_.ToString());
  if (!given) return absl::OkStatus();
  Dims dims = shape_;
  if (length_varies_) dims[0] = count / shape_elements_;
  const Dims ours = WithoutOnes(dims), theirs = WithoutOnes(*given);
  if (ours == theirs || ours.size() == 1 || theirs.size() == 1) return absl::OkStatus();
  return Invalid("the shape ", ToString(*given), " does not fit an example of ", type_.ToString());
}

absl::Status SpooledInput::ConvertReals(std::span<const CellNumber> numbers, double scale) {
  const double largest = FormatOf(type_.dtype).max;
  std::vector<double> reals;
  reals.reserve(numbers.size());
  for (const CellNumber& number : numbers) {
    if (!(std::abs(reals.emplace_back(AsDouble(number) * scale)) <= largest))
      return Invalid(AsDouble(number), " is no finite ", Name(type_.dtype));
  }
  Narrow<double>(reals, type_.dtype, bytes_.data());
  return absl::OkStatus();
}

absl::Status SpooledInput::ConvertIntegers(std::span<const CellNumber> numbers) {
  constexpr double kLastExactInteger = 0x1p53;  // Fixed: a double has 53 significant bits.
  std::vector<uint64_t> integers, stored(numbers.size());
  integers.reserve(numbers.size());
  for (const CellNumber& number : numbers) {
    const double* const real = std::get_if<double>(&number);
    if (real != nullptr && (std::abs(*real) > kLastExactInteger || *real != std::floor(*real)))
      return Invalid(*real, " is no ", Name(type_.dtype));
    integers.push_back(real != nullptr ? static_cast<int64_t>(*real) : std::get<int64_t>(number));
  }
  Narrow<uint64_t>(integers, type_.dtype, bytes_.data());
  Widen<uint64_t>(type_.dtype, bytes_.data(), stored);
  for (size_t i = 0; i < integers.size(); ++i) {
    const auto integer = static_cast<int64_t>(integers[i]);
    if (stored[i] != integers[i] || (integer < 0 && type_.dtype == DType::kUint64))
      return Invalid(integer, " is no ", Name(type_.dtype));
  }
  return absl::OkStatus();
}

absl::Status SpooledInput::Add(std::span<const CellNumber> numbers, std::optional<DimSpan> shape,
                               double scale) {
  if (examples_ == 0) ABSL_RETURN_IF_ERROR(ChooseShape(std::ssize(numbers), shape));
  ABSL_RETURN_IF_ERROR(CheckShape(std::ssize(numbers), shape));
  if (!padding_ && examples_ > 0 && numbers.size() * SizeOf(type_.dtype) != bytes_.size())
    return Invalid(
        "its length differs from the earlier rows', and the model's loss ignores no class to pad "
        "with");
  bytes_.resize(numbers.size() * SizeOf(type_.dtype));
  ABSL_RETURN_IF_ERROR(IsFloat(type_.dtype) ? ConvertReals(numbers, scale)
                                            : ConvertIntegers(numbers));
  const std::span<const std::byte> offset = std::as_bytes(std::span(&end_, 1));
  ABSL_RETURN_IF_ERROR(offsets_.Append(offset));
  ABSL_RETURN_IF_ERROR(elements_.Append(bytes_));
  checksum_ = absl::ExtendCrc32c(absl::ExtendCrc32c(checksum_, AsText(offset)), AsText(bytes_));
  end_ += bytes_.size();
  ++examples_;
  return absl::OkStatus();
}

absl::Status SpooledInput::Finish() {
  ABSL_RETURN_IF_ERROR(offsets_.Append(std::as_bytes(std::span(&end_, 1))));
  ABSL_RETURN_IF_ERROR(offsets_.Flush());
  return elements_.Flush();
}

std::string SpooledInput::Digest() const {
  return absl::StrFormat("%d of %s%s %08x", examples_, Name(type_.dtype), ToString(shape_),
                         static_cast<uint32_t>(checksum_));
}

absl::StatusOr<Tensor> SpooledInput::Gather(std::span<const int64_t> rows,
                                            Allocator* allocator) const {
  std::vector<std::array<uint64_t, 2>> ranges(rows.size());
  uint64_t longest = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    ABSL_RETURN_IF_ERROR(
        offsets_.Read(rows[i] * sizeof(uint64_t), std::as_writable_bytes(std::span(ranges[i]))));
    longest = std::max(longest, ranges[i][1] - ranges[i][0]);
  }
  Dims dims = shape_;
  if (length_varies_)
    dims[0] = static_cast<int64_t>(longest / SizeOf(type_.dtype)) / shape_elements_;
  dims.insert(dims.begin(), std::ssize(rows));
  ABSL_ASSIGN_OR_RETURN(const TensorType type, TensorType::Make(type_.dtype, std::move(dims)));
  ABSL_ASSIGN_OR_RETURN(Tensor batch, Tensor::Allocate(type, allocator));
  for (size_t i = 0; const auto& [begin, end] : ranges) {
    const std::span<std::byte> example = batch.mutable_bytes().subspan(i++ * longest, longest);
    ABSL_RETURN_IF_ERROR(elements_.Read(begin, example.first(end - begin)));
    const std::vector<double> rest((longest - (end - begin)) / SizeOf(type_.dtype),
                                   static_cast<double>(padding_.value_or(0)));
    Narrow<double>(rest, type_.dtype, example.data() + (end - begin));
  }
  return batch;
}

}  // namespace temper
