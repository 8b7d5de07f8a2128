#include "kernels/testing/random.h"

#include "runtime/base/mix.h"

namespace temper {

uint64_t Random::Bits() { return Mix(seed_, drawn_++); }

}  // namespace temper
