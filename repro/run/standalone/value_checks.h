#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "kernels/testing/random.h"
#include "runtime/memory/allocator.h"
#include "runtime/tensor/tensor.h"

// The parts of CheckValues. Each draws one value of a basic type of the runtime, and compares what
// that type's functions return with what they promise.
namespace temper::value_checks {

// What the checks of one ValuesStep share.
struct CallChecker {
  // Returns `holds`. The first `call` for which that is false becomes the finding.
  bool Expect(bool holds, std::string_view call) {
    if (!holds && wrong_call.empty()) wrong_call = call;
    return holds;
  }

  Random random;
  std::shared_ptr<Allocator> pool;  // It holds nothing between two checks.
  std::string subject;              // What the current check is about, for a finding.
  std::string wrong_call;
};

// These resemble each other in their concatenations.
inline constexpr std::array<std::string_view, 4> kSimilarTexts = {"", "a", "aa", "1:a"};

// value_shapes.cc
Dims DrawSmallDims(Random& random);
// The result may be invalid, by its rank or by its sizes.
Dims DrawAnyDims(Random& random);
TensorType DrawSmallType(Random& random);
// These two use no code of the runtime.
bool IsValidShape(const Dims& dims);
int64_t PlainProduct(DimSpan dims);

// check_types.cc
void CheckDType(CallChecker& checker);
void CheckDTypeSet(CallChecker& checker);
void CheckTensorType(CallChecker& checker);
void CheckDeclaredType(CallChecker& checker);

// check_tensors.cc
void CheckTensor(CallChecker& checker);
void CheckStrings(CallChecker& checker);
void CheckSequence(CallChecker& checker);
void CheckBudget(CallChecker& checker);

// check_graph_parts.cc
void CheckAttributes(CallChecker& checker);
void CheckBuilder(CallChecker& checker);

// check_status.cc
void CheckStatus(CallChecker& checker);

}  // namespace temper::value_checks
