// Checks tensors of numbers and of strings, sequences, and the budget of their allocator.

#include <cmath>
#include <limits>
#include <utility>

#include "repro/run/standalone/value_checks.h"
#include "runtime/tensor/sequence.h"

namespace temper::value_checks {
namespace {

void CheckCopies(CallChecker& checker, const Tensor& tensor, Allocator* pool) {
  const size_t before = checker.pool->stats().live_bytes;
  Tensor copy = tensor.Clone(pool).value_or(Tensor());
  if (!checker.Expect(copy == tensor && copy.buffer().data != tensor.buffer().data &&
                          checker.pool->stats().live_bytes == 2 * before,
                      "Tensor::Clone"))
    return;
  VisitDType(tensor.dtype(), [&]<typename T>(T) {
    const std::span<const T> elements = tensor.data<T>();
    checker.Expect(std::ssize(elements) == tensor.elements() &&
                       std::ssize(copy.mutable_data<T>()) == tensor.elements() &&
                       Tensor::From<T>(tensor.dims(), elements).value_or(Tensor()) == tensor,
                   "Tensor::data");
  });
  checker.Expect(tensor.dtype() == DType::kInt32 || tensor.data<int32_t>().empty(), "Tensor::data");
  const Tensor flat = tensor.View({tensor.elements()}).value_or(tensor);
  checker.Expect((flat == tensor) == (tensor.type().rank() == 1), "Tensor::operator==");
  if (copy.elements() == 0) return;
  copy.mutable_bytes()[checker.random.Index(copy.bytes().size())] ^= std::byte{1};
  checker.Expect(copy != tensor, "Tensor::operator==");
}

void CheckWrapping(CallChecker& checker, const TensorType& type) {
  const size_t shift = checker.random.OneOf({0, 0, 1, 2, 4, 8});
  const size_t bytes = type.bytes() + checker.random.OneOf({0, 0, 0, 1, 8});
  const Tensor block =
      Tensor::Allocate(TensorType::Make(DType::kInt64, {200}).value()).value_or(Tensor());
  if (!checker.Expect(block.elements() == 200, "Tensor::Allocate")) return;
  const Tensor wrapped(
      type, {.data = {block.buffer().data, block.buffer().data.get() + shift}, .size = bytes});
  checker.Expect(
      wrapped.present() == (bytes == type.bytes() && shift % SizeOf(type.dtype()) == 0) &&
          wrapped.type() == (wrapped.present() ? type : TensorType()),
      "Tensor::Tensor");
}

}  // namespace

void CheckTensor(CallChecker& checker) {
  const TensorType type = DrawSmallType(checker.random);
  checker.subject = type.ToString();
  const std::shared_ptr<Allocator> pool = checker.random.OneIn(2) ? checker.pool : nullptr;
  const auto pool_holds = [&](size_t bytes) {
    return checker.pool->stats().live_bytes == (pool != nullptr ? bytes : 0);
  };
  std::string bytes(type.bytes() + 1, '\0');
  for (char& byte : bytes) byte = static_cast<char>(checker.random.OneOf({0, 1, 2, 0x80, 0xff}));
  const auto given = [&] { return std::as_bytes(std::span(bytes)); };
  checker.Expect(absl::IsInvalidArgument(Tensor::FromBytes(type, given()).status()),
                 "Tensor::FromBytes");
  bytes.pop_back();
  Tensor tensor = Tensor::FromBytes(type, given(), pool.get()).value_or(Tensor());
  if (type.dtype() == DType::kBool) {
    for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  if (!checker.Expect(tensor.present() && tensor.type() == type && tensor.dims() == type.dims() &&
                          AsText(tensor.bytes()) == bytes && pool_holds(bytes.size()),
                      "Tensor::FromBytes"))
    return;
  CheckCopies(checker, tensor, pool.get());
  CheckWrapping(checker, type);

  // A view of a view must keep the memory alive on its own.
  for (int depth = 0; depth < 2; ++depth) {
    const Dims dims =
        checker.random.OneIn(8) ? DrawAnyDims(checker.random) : DrawSmallDims(checker.random);
    const int64_t count = IsValidShape(dims) ? PlainProduct(dims) : 0;
    const int64_t room = tensor.elements() - count;
    const int64_t first = checker.random.OneOf<int64_t>(
        {0, 1, room / 2, room, room, room + 1, -1, std::numeric_limits<int64_t>::max()});
    absl::StrAppend(&checker.subject, ", viewed as ", ToString(dims), " from ", first);
    const absl::StatusOr<Tensor> view = tensor.View(dims, first);
    const bool fits = IsValidShape(dims) && first >= 0 && first <= room;
    checker.Expect(fits ? view.ok() : absl::IsInvalidArgument(view.status()), "Tensor::View");
    if (!fits || !view.ok()) continue;
    const size_t size = SizeOf(type.dtype());
    checker.Expect(view->dims() == dims && view->dtype() == type.dtype() &&
                       view->bytes().data() == tensor.bytes().data() + first * size,
                   "Tensor::View");
    tensor = *view;
    bytes = bytes.substr(first * size, count * size);
  }
  checker.Expect(AsText(tensor.bytes()) == bytes && pool_holds(type.bytes()), "Tensor::View");
  const Tensor last = std::exchange(tensor, Tensor());
  checker.Expect(tensor.bytes().empty() && tensor.data<float>().empty() && tensor == Tensor() &&
                     tensor != last && !tensor.Clone().value_or(last).present() &&
                     absl::IsInvalidArgument(tensor.View({}).status()),
                 "an absent Tensor");
}

void CheckStrings(CallChecker& checker) {
  const TensorType type = DrawSmallType(checker.random).With(DType::kString);
  checker.subject = type.ToString();
  std::vector<std::string_view> texts(type.elements());
  for (std::string_view& text : texts) text = checker.random.Pick(kSimilarTexts);
  Tensor tensor = Tensor::FromStrings(type.dims(), texts).value_or(Tensor());
  checker.Expect(tensor.type() == type && !type.is_numeric() && tensor.strings() == texts &&
                     tensor.mutable_bytes().empty() && tensor.items().empty(),
                 "Tensor::FromStrings");
  checker.Expect(
      tensor.Clone().value_or(Tensor()) == tensor &&
          Tensor::FromBytes(type, tensor.bytes()).value_or(Tensor()) == tensor &&
          (type.empty() ||
           !Tensor::FromBytes(type, tensor.bytes().first(tensor.bytes().size() - 1)).ok()),
      "Tensor::FromBytes");
  texts.emplace_back();
  checker.Expect(absl::IsInvalidArgument(Tensor::FromStrings(type.dims(), texts).status()),
                 "Tensor::FromStrings");
}

// Edits a sequence and a vector alike. Each item is told from the others by its length.
void CheckSequence(CallChecker& checker) {
  std::vector<Tensor> items;
  Tensor sequence = Tensor::FromItems(DType::kInt8, items).value();
  for (int64_t edit = 0, edits = checker.random.Index(40); edit < edits; ++edit) {
    checker.subject = absl::StrCat("edit ", edit, " of a sequence");
    const std::pair before(sequence, items);
    const int index = checker.random.Index(items.size() + 1);
    if (index < std::ssize(items) && checker.random.OneIn(3)) {
      checker.Expect(Sequence(sequence).at(index) == items[index], "Tensor::items");
      sequence = Sequence(sequence).Without(index);
      items.erase(items.begin() + index);
    } else {
      const Tensor item = Tensor::From<int8_t>({edit}, std::vector<int8_t>(edit)).value();
      sequence = Sequence(sequence).With(index, item).value();
      items.insert(items.begin() + index, item);
    }
    checker.Expect(sequence.items() == items && before.first.items() == before.second,
                   "Tensor::items");
  }
  checker.Expect(
      sequence == Tensor::FromItems(DType::kInt8, items).value() &&
          sequence.type() == TensorType::OfKind(ValueKind::kSequence, DType::kInt8).value() &&
          Tensor::FromItems(DType::kBool, items).ok() == items.empty(),
      "Tensor::FromItems");
}

void CheckBudget(CallChecker& checker) {
  const double fraction = checker.random.OneOf({0.0, -0.5, 1.001, std::nan(""), 1.0, 0.001});
  checker.subject = absl::StrCat("the fraction ", fraction);
  const absl::Status status =
      Allocator::Create(nullptr, nullptr, {.bytes = 1, .fraction = fraction}).status();
  checker.Expect(fraction > 0 && fraction <= 1 ? status.ok() : absl::IsInvalidArgument(status),
                 "Allocator::Create");
}

}  // namespace temper::value_checks
