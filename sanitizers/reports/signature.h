#pragma once

#include <string>
#include <vector>

#include "sanitizers/reports/stack_frame.h"

namespace temper {

struct Stack {
  std::string heading;  // Such as "freed by thread". Empty for a report's first stack.
  std::vector<StackFrame> frames;
};

// What a sanitizer, libFuzzer, a failed check or an oracle reported.
struct ReportParts {
  std::string kind;       // Such as "heap-buffer-overflow" or "data-race".
  std::string condition;  // The condition of a failed check.
  std::string stated;     // The signature that Temper itself printed, if any.
  std::vector<Stack> stacks;
};

// Returns the signature, such as "heap-buffer-overflow: Copy (pad.cc) < Run (session.cc)". Read "<"
// as "called from". The place is usually the top two frames of product code in the first stack. It
// is who freed the block for a use after free, and both accesses for a race. `stated` is returned
// as it is, unless it names a kernel for a memory fault that has frames of Temper's own code.
//
// A signature holds no address, line number or thread, and does not depend on what the compiler
// inlined.
std::string SignatureOf(const ReportParts& report);

}  // namespace temper
