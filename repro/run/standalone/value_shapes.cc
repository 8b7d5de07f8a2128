// The shapes on which the checks of value_checks.h run.

#include <algorithm>

#include "repro/run/standalone/value_checks.h"
#include "runtime/base/limits.h"

namespace temper::value_checks {

Dims DrawSmallDims(Random& random) {
  Dims dims(random.Index(4));
  for (int64_t& dim : dims) dim = random.OneOf({0, 1, 1, 2, 2, 3, 3, 5});
  return dims;
}

Dims DrawAnyDims(Random& random) {
  Dims dims =
      random.OneIn(8) ? Dims(random.Between(kMaxRank - 1, kMaxRank + 1), 1) : DrawSmallDims(random);
  for (int64_t& dim : dims) {
    if (random.OneIn(5))
      dim = (int64_t{1} << random.OneOf({0, 20, 20, 31, 32, 40, 62})) + random.OneOf({-2, 0, 0, 1});
  }
  return dims;
}

TensorType DrawSmallType(Random& random) {
  return TensorType::Make(random.Pick(kAllDTypes), DrawSmallDims(random)).value();
}

int64_t PlainProduct(DimSpan dims) {
  int64_t product = 1;
  for (const int64_t dim : dims) product *= dim;
  return product;
}

bool IsValidShape(const Dims& dims) {
  double product = 1;  // It is exact up to the limit, and cannot wrap.
  for (const int64_t dim : dims) product *= static_cast<double>(std::max<int64_t>(dim, 1));
  return dims.size() <= kMaxRank && product <= static_cast<double>(kMaxElements) &&
         std::ranges::none_of(dims, [](int64_t dim) { return dim < 0; });
}

}  // namespace temper::value_checks
