#pragma once

#include <cstddef>

#include "runtime/memory/allocator.h"

namespace temper {

// One block of a pool, lent out in parts at planned offsets. Under ASan only the parts that are
// lent out are accessible.
class Arena {
 public:
  Arena() = default;
  static absl::StatusOr<Arena> Allocate(size_t bytes, Allocator& allocator);

  // Returns a part, which keeps the whole block alive. Parts that are lent out at the same time
  // must not overlap. Thread-safe.
  Buffer Lend(size_t offset, size_t bytes) const;

 private:
  Buffer block_;
};

}  // namespace temper
