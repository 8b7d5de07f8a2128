#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/base/status.h"

namespace temper {

// One entry of the `calls` of a `pool` or `gpu_pool` step. Its text is the verb and up to three
// numbers, such as "alloc 2 4096 64". Buffers are kept in numbered slots. A call on an empty slot
// does nothing, so any calls may be removed from a list.
struct PoolCall {
  enum class Verb : uint8_t {
    // SLOT BYTES OPTION: empties the slot and allocates. The option is an alignment. On a GPU it is
    // the stream whose kernel fills the buffer, and an upload fills it if there is no such stream.
    kAlloc,
    kFree,  // SLOT
    kTrim,
    kRefuse,  // PINNED COUNT: the next requests for device memory, or with 1 pinned memory, fail.
    kDrop,    // Drops the pool or the runtime, so that only the buffers keep it alive.
    // The rest need a GPU.
    kWrite,     // SLOT 0 STREAM: fills the buffer anew, as kAlloc does.
    kCopy,      // SLOT SOURCE STREAM: a kernel copies as many bytes as both buffers have.
    kDownload,  // SLOT: checks the contents.
  };

  static absl::StatusOr<PoolCall> Parse(std::string_view text);
  std::string ToString() const;

  Verb verb = Verb::kTrim;
  uint64_t slot = 0;
  uint64_t number = 0;
  uint64_t option = 0;
};

}  // namespace temper
