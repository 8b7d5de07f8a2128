#include "fuzz/generator/graph/encodings.h"

#include "runtime/base/enum_names.h"

namespace temper {
namespace {

// Returns in how many of twelve encodings the transformation appears.
int TwelfthsFor(Transformation transformation) {
  switch (transformation) {
    // A text can hold few of the other transformations.
    case Transformation::kText:
      return 1;
    // These cost the most time.
    case Transformation::kValueInfo:
    case Transformation::kTensorFiles:
    case Transformation::kLink:
      return 2;
    case Transformation::kFunctions:
    case Transformation::kAttributeReferences:
      return 7;
    default:
      return 4;
  }
}

}  // namespace

std::optional<CaseEncoding> DrawEncoding(Random& random) {
  if (!random.OneIn(3)) return std::nullopt;
  CaseEncoding encoding{.seed = random.Between(0, 999'999)};
  for (const Transformation transformation : magic_enum::enum_values<Transformation>()) {
    if (random.Index(12) < TwelfthsFor(transformation))
      encoding.transformations.push_back(transformation);
  }
  return encoding;
}

}  // namespace temper
