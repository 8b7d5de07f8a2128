#include "runtime/memory/arena.h"

#include "runtime/base/check.h"
#include "runtime/memory/poison.h"

namespace temper {

absl::StatusOr<Arena> Arena::Allocate(size_t bytes, Allocator& allocator) {
  Arena arena;
  if (bytes == 0) return arena;
  ABSL_ASSIGN_OR_RETURN(arena.block_, allocator.Allocate(bytes, kVectorAlignment));
  Poison(arena.block_.data.get(), bytes);
  return arena;
}

Buffer Arena::Lend(size_t offset, size_t bytes) const {
  TEMPER_CHECK(offset + bytes <= block_.size);
  std::byte* const part = block_.data.get() + offset;
  if (!kPoisoning) return {{block_.data, part}, bytes};
  Unpoison(part, bytes);
  return {{part, [block = block_.data, bytes](std::byte* returned) { Poison(returned, bytes); }},
          bytes};
}

}  // namespace temper
