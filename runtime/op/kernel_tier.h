#pragma once

#include <cstdint>

namespace temper {

// The two kinds of kernel. In the options of a session, of eager mode or of a trainer, this names
// the first kind that is tried for each node.
enum class KernelTier : uint8_t {
  kTuned,      // Fast code for some nodes. A reference kernel runs those that it declines.
  kReference,  // Plain, slow loops on the CPU for every node. They define the right result.
};

}  // namespace temper
