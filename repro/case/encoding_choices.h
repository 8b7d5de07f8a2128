#pragma once

#include <map>

#include "kernels/testing/random.h"
#include "repro/case/case_encoding.h"

namespace temper {

// The random choices of one encoding. Each transformation has a sequence of its own, so that the
// minimizer can drop one and mostly leave the others as they were.
class EncodingChoices {
 public:
  // `encoding` must outlive this.
  explicit EncodingChoices(const CaseEncoding& encoding) : encoding_(encoding) {}

  bool Has(Transformation transformation) const { return encoding_.Has(transformation); }
  // Returns true one time in `one_in` if the encoding has the transformation, and otherwise never.
  bool Applies(Transformation transformation, int one_in = 2) {
    return Has(transformation) && For(transformation).OneIn(one_in);
  }
  // The reference stays valid as long as this object.
  Random& For(Transformation transformation) {
    const uint64_t seed =
        (static_cast<uint64_t>(encoding_.seed) << 8) + static_cast<uint64_t>(transformation);
    return sequences_.try_emplace(transformation, Random(seed).Bits()).first->second;
  }

 private:
  const CaseEncoding& encoding_;
  std::map<Transformation, Random> sequences_;
};

}  // namespace temper
