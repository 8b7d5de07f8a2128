#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/crc/crc32c.h"

#include "runtime/data/number_text.h"
#include "runtime/data/spool_file.h"
#include "runtime/graph/graph.h"

namespace temper {

// The examples for one input of a model, in its element type and in temporary files. So they can be
// read in any order, and take no memory. One thread adds them, and calls Finish. After that, any
// number may gather them.
class SpooledInput {
 public:
  // `padding` is as in TableInput.
  static absl::StatusOr<SpooledInput> Create(DeclaredType type, std::optional<int64_t> padding);

  // Adds an example. `shape` is the one that its file gives it, if any. It is an error if the
  // numbers do not fit the input's shape, or if one is not finite or does not fit its element type.
  // `scale` multiplies the numbers of a floating-point input.
  absl::Status Add(std::span<const CellNumber> numbers, std::optional<DimSpan> shape, double scale);
  absl::Status Finish();

  int64_t size() const { return examples_; }
  // Changes with the type and the contents, but not with how they were spread over files.
  std::string Digest() const;

  // If an example's first axis is open, the shorter examples are padded along it.
  absl::StatusOr<Tensor> Gather(std::span<const int64_t> rows, Allocator* allocator) const;

 private:
  SpooledInput(DeclaredType type, std::optional<int64_t> padding, SpoolFile elements,
               SpoolFile offsets);

  // Sets `shape_` from the first example.
  absl::Status ChooseShape(int64_t count, std::optional<DimSpan> given);
  absl::Status CheckShape(int64_t count, std::optional<DimSpan> given) const;
  // These fill `bytes_`.
  absl::Status ConvertReals(std::span<const CellNumber> numbers, double scale);
  absl::Status ConvertIntegers(std::span<const CellNumber> numbers);

  DeclaredType type_;
  std::optional<int64_t> padding_;
  SpoolFile elements_;
  SpoolFile offsets_;  // As uint64_t: where each example begins, and then where the last ends.
  Dims shape_;         // Of one example. If its length varies, the first size is 1.
  bool length_varies_ = false;
  int64_t shape_elements_ = 1;
  int64_t examples_ = 0;
  uint64_t end_ = 0;
  absl::crc32c_t checksum_{0};
  std::vector<std::byte> bytes_;  // The example that is being added.
};

}  // namespace temper
