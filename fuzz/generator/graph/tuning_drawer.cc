#include "fuzz/generator/graph/tuning_drawer.h"

#include <algorithm>
#include <bit>

#include "runtime/base/tuning_fields.h"

namespace temper {
namespace {

// Returns a number from 0 to 2^bits. Each power of two is as likely as any other.
int64_t DrawOnLogScale(Random& random, int bits) {
  const int64_t high = int64_t{1} << random.Between(0, bits);
  return random.Between(high / 2, high);
}

// Sizes of tensors and of blocks are mostly round, and a threshold should often meet one exactly.
int64_t DrawSmallByteCount(Random& random) {
  const int64_t bytes = DrawOnLogScale(random, 14);
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)));
  return random.OneOf({bytes, bytes / 4 * 4, bytes / 4 * 4, power});
}

int64_t DrawSmallValue(const TuningField& field, Random& random) {
  using enum TuningField::Unit;
  switch (field.unit) {
    case kCount:
      return random.Between(0, random.OneOf({2, 2, 5, 12}));
    case kRatio:
      return random.OneIn(2) ? field.min : random.Between(field.min, Tuning().*field.member);
    case kElements:
    case kPieceTerms:
      return DrawOnLogScale(random, 8);
    case kBytes:
    case kPieceBytes:
      break;
  }
  return DrawSmallByteCount(random);
}

}  // namespace

Tuning DrawTuning(Random& random) {
  Tuning tuning;
  if (random.OneIn(2)) return tuning;
  const int one_in = random.OneOf({1, 2, 5});
  for (const TuningField& field : kTuningFields) {
    // A fallback would hide the tuned code that the other fields steer.
    const int rarity = field.effect == TuningField::Effect::kFallback ? 6 : 1;
    if (random.OneIn(one_in * rarity))
      tuning.*field.member = std::clamp(DrawSmallValue(field, random), field.min, field.max);
  }
  return tuning;
}

CaseRuntime WithDrawnTuning(CaseRuntime runtime, Random& random) {
  runtime.tuning = DrawTuning(random);
  if (runtime.device != Device::kCpu && random.OneIn(4))
    runtime.workspace_bytes = DrawSmallByteCount(random);
  if (runtime.tuning != Tuning() && runtime.threads == 1 && random.OneIn(4)) {
    runtime.threads = random.OneOf({2, 2, 3, 3, 4, 7});
    // One worker divides the loops in the same way, and starts no further thread.
    if (runtime.workers == 0) runtime.workers = 1;
  }
  return runtime;
}

void LimitPieces(Case& c) {
  constexpr int64_t kMostPieces = 12;
  int64_t bytes = 0, extent = 0;
  c.EditEachTensor([&](const CaseTensor& tensor) {
    if (tensor.type.empty()) return;
    bytes = std::max(bytes, static_cast<int64_t>(tensor.type.bytes()));
    for (const int64_t size : tensor.type.dims()) extent = std::max(extent, size);
  });
  c.EditEachRuntime([&](CaseRuntime& runtime) {
    for (const TuningField& field : kTuningFields) {
      const int64_t whole = field.unit == TuningField::Unit::kPieceBytes   ? bytes
                            : field.unit == TuningField::Unit::kPieceTerms ? extent
                                                                           : 0;
      int64_t& value = runtime.tuning.*field.member;
      value = std::max(value, std::min(whole / kMostPieces, Tuning().*field.member));
    }
  });
}

}  // namespace temper
