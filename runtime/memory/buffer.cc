#include "runtime/memory/buffer.h"

#include "runtime/memory/system_memory.h"

namespace temper {

absl::StatusOr<Buffer> Buffer::OnHeap(size_t bytes) {
  const std::shared_ptr<RawMemory> heap = SystemMemory();
  ABSL_ASSIGN_OR_RETURN(std::byte* const block, heap->Allocate(bytes, alignof(std::max_align_t)));
  return Buffer{{block, [heap, bytes](std::byte* freed) { heap->Free(freed, bytes); }}, bytes};
}

}  // namespace temper
