#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace temper {

// A way to write, store or load a model that leaves its meaning as it is. docs/cases.md describes
// each one. Case files name them, so add new ones at the end.
enum class Transformation : uint8_t {
  kDefaults,
  kEmptyNames,
  kConstantNodes,
  kListedWeights,
  kExtraWeights,
  kUnused,
  kFunctions,
  kAttributeReferences,
  kTypedFields,
  kSparse,
  kExternalData,
  kIrVersion,
  kValueInfo,
  kDomainAlias,
  kOddNames,
  kMetadata,
  kText,
  kFromBytes,
  kLink,
  kAllocator,
  kSaved,
  kClashingNames,
  kTensorFiles,
};

// The top-level key `encoding`: each graph also reaches a session through an equivalent ONNX file,
// and must then give the same results.
struct CaseEncoding {
  bool operator==(const CaseEncoding&) const = default;
  bool Has(Transformation transformation) const {
    return std::ranges::count(transformations, transformation) > 0;
  }

  std::vector<Transformation> transformations;
  int64_t seed = 0;  // Decides where and how each transformation applies.
};

}  // namespace temper
